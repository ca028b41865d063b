import type { RateLimitInfo } from '../model/info.js';
import { idOf } from '../pacing/budget/budget.js';
import type { Call } from '../scheduling/call.js';
import type { QuotaLowEvent, RateLimitInfoEvent, RefusalEvent } from './options.js';
import type { Settings } from './settings.js';

/** The callbacks that one request has earned. */
export interface Notices {
  info?: RateLimitInfoEvent;
  low?: QuotaLowEvent[];
  refusal?: RefusalEvent;
}

export async function notify(settings: Settings, { info, low = [], refusal }: Notices): Promise<void> {
  const fire = async <T>(callback: ((event: T) => unknown) | undefined, event: T) => {
    try {
      await callback?.(event);
    } catch (error) {
      settings.onError(error);
    }
  };
  if (info) await fire(settings.onRateLimitInfo, info);
  for (const event of low) await fire(settings.onQuotaLow, event);
  if (refusal) await fire(settings.onRefusal, refusal);
}

/** An event for each reported limit that is below the threshold. It is to be asked before the report is taken in. */
export function lowEvents(
  { key, route }: Call,
  limits: RateLimitInfo[],
  requestUri: string,
  settings: Settings,
): QuotaLowEvent[] {
  const threshold = settings.quotaLowThreshold;
  const now = key.cell.time(performance.now());
  return limits.flatMap((rateLimitInfo) => {
    const { remainingPercentage, quota } = rateLimitInfo;
    if (!(remainingPercentage! < threshold)) return [];
    const before = key.cell.state.budgets[idOf(rateLimitInfo, route.partition)];
    const wasLow =
      before &&
      before.supply.lowest.remaining / quota! < threshold &&
      (before.window.shape === 'flow' || now < (before.resets.resetAt ?? Infinity));
    return {
      rateLimitInfo,
      requestUri,
      remainingPercentage: remainingPercentage!,
      threshold,
      source: 'server' as const,
      crossed: !wasLow,
    };
  });
}
