import { CONCURRENT, limitInfo } from '../model/info.js';
import type { ThrottlingAlgorithm } from '../pacing/algorithms.js';
import { isMute, levelOf, project, steppedLevel, type Budget } from '../pacing/budget/budget.js';
import { holdFor, longer, type Hold } from '../pacing/hold.js';
import { budgetsFor } from '../pacing/state.js';
import type { Call } from './call.js';

/** The longest delay that the algorithm puts on a call which admission would let go. */
export function softHold(algorithm: ThrottlingAlgorithm, call: Call, monotonicNow: number): Hold | undefined {
  const { cell } = call.key;
  const now = cell.time(monotonicNow);
  function delayBy(budget: Budget, remaining?: number): Hold | undefined {
    const projected = project(budget, now);
    const rateLimitInfo = remaining ? limitInfo(projected, remaining) : projected;
    const { delayMs, reason = 'algorithm', sinceLastSend } = algorithm.evaluate(rateLimitInfo, call.context);
    const leftMs = delayMs - (sinceLastSend ? now - budget.supply.sentAt : monotonicNow - call.arrivedAt);
    return delayMs > 0 && leftMs > 0 ? holdFor(reason, leftMs, { rateLimitInfo }) : undefined;
  }

  let hold: Hold | undefined;
  for (const budget of budgetsFor(cell.state, call.route)) {
    const { info, window, resets, supply, costs } = budget;
    const level = levelOf(budget, now);
    const isWindow = window.shape !== 'flow';
    // If admission lets a call go with nothing left, the report is out of date.
    const isOutdated = isWindow && (now >= (resets.resetAt ?? Infinity) || level < 1);
    if (info.quotaUnit === CONCURRENT || isOutdated || isMute(budget)) continue;
    let own = delayBy(budget);
    // While answers are slow, the reports know nothing of what has come back since.
    if (own && isWindow && now >= costs.rivalsUntil)
      own = delayBy(budget, Math.max(level, Math.min(supply.newest.remaining, steppedLevel(budget, now))));
    hold = longer(hold, own);
  }
  return hold;
}
