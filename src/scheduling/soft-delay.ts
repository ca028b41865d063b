import { CONCURRENT } from '../model/info.js';
import type { ThrottlingAlgorithm } from '../pacing/algorithms.js';
import { isDue, project } from '../pacing/budget.js';
import { holdFor, longer, type Hold } from '../pacing/hold.js';
import type { Job } from './job.js';
import { budgetsFor, costInFlight, flightsOn, type Rules } from '../pacing/state.js';

/** The longest delay that the algorithm puts on a job which admission would let go. */
export function softHold(
  algorithm: ThrottlingAlgorithm,
  job: Job,
  rules: Rules,
  monotonicNow: number,
): Hold | undefined {
  const { gate } = job.key;
  const now = gate.time(monotonicNow);
  let hold: Hold | undefined;
  for (const budget of budgetsFor(gate.state, job.route)) {
    if (budget.info.quotaUnit === CONCURRENT || isDue(budget, job, now, rules.maxPauseMs)) continue;
    const info = project(budget, costInFlight(budget, flightsOn(gate.state, budget)), now);
    const result = algorithm.evaluate(info, job.context);
    if (!(result.delayMs > 0)) continue;
    const left = result.delayMs - (result.sinceLastSend ? now - budget.sentAt : monotonicNow - job.arrivedAt);
    if (left > 0) hold = longer(hold, holdFor(result.reason ?? 'algorithm', left, info));
  }
  return hold;
}
