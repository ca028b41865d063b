import { CONCURRENT } from '../model/info.js';
import type { ThrottlingAlgorithm } from '../pacing/algorithms.js';
import { isMute, levelOf, project, type Budget } from '../pacing/budget/budget.js';
import { steppedLevel } from '../pacing/budget/window.js';
import { holdFor, longer, type Hold } from '../pacing/hold.js';
import { budgetsFor } from '../pacing/state.js';
import type { Call } from './call.js';

/** The longest delay that the algorithm puts on a call which admission would let go. */
export function softHold(algorithm: ThrottlingAlgorithm, call: Call, monotonicNow: number): Hold | undefined {
  const { cell } = call.key;
  const now = cell.time(monotonicNow);
  function delayBy(budget: Budget): Hold | undefined {
    const rateLimitInfo = project(budget, now);
    const { delayMs, reason = 'algorithm', sinceLastSend } = algorithm.evaluate(rateLimitInfo, call.context);
    const leftMs = delayMs - (sinceLastSend ? now - budget.sentAt : monotonicNow - call.arrivedAt);
    return delayMs > 0 && leftMs > 0 ? holdFor(reason, leftMs, { rateLimitInfo }) : undefined;
  }

  let hold: Hold | undefined;
  for (const budget of budgetsFor(cell.state, call.route)) {
    // A call that goes though nothing is left goes because the report is out of date.
    const outdated = !budget.flow && (now >= (budget.resetAt ?? Infinity) || levelOf(budget, now) < 1);
    if (budget.info.quotaUnit === CONCURRENT || outdated || isMute(budget)) continue;
    let own = delayBy(budget);
    // While answers are slow, the reports know nothing of what has come back since.
    if (own && !budget.flow && budget.left < budget.newest.remaining && now >= budget.rivalsUntil) {
      const left = Math.min(budget.newest.remaining, steppedLevel(budget, now));
      if (left > budget.left) own = delayBy({ ...budget, left });
    }
    hold = longer(hold, own);
  }
  return hold;
}
