import type { RateLimitInfo } from '../model/info.js';
import type { QuotaLowEvent, RateLimitInfoEvent } from './options.js';
import type { Settings } from './settings.js';

/** The callbacks that one request has earned. */
export interface Notices {
  info?: RateLimitInfoEvent;
  low: QuotaLowEvent[];
}

export async function notify(settings: Settings, { info, low }: Notices): Promise<void> {
  const fire = async <T>(callback: ((event: T) => unknown) | undefined, event: T) => {
    try {
      await callback?.(event);
    } catch (error) {
      settings.onError(error);
    }
  };
  if (info) await fire(settings.onRateLimitInfo, info);
  for (const event of low) await fire(settings.onQuotaLow, event);
}

export function lowEvents(
  limits: RateLimitInfo[],
  crossed: RateLimitInfo[],
  requestUri: string,
  { quotaLowThreshold: threshold }: Settings,
): QuotaLowEvent[] {
  return limits
    .filter((limit) => limit.remainingPercentage! < threshold)
    .map((rateLimitInfo) => ({
      rateLimitInfo,
      requestUri,
      remainingPercentage: rateLimitInfo.remainingPercentage!,
      threshold,
      source: 'server',
      crossed: crossed.includes(rateLimitInfo),
    }));
}
