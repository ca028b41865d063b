// What a call takes from a budget. Where it does not say, or others spend too, the drops between reports tell.
import { amountOf, type Load } from '../../model/cost.js';
import { CONCURRENT } from '../../model/info.js';
import type { Outcome, Report } from '../../model/outcome.js';
import type { KeyState, Ticket } from '../state.js';
import { covers, idOf, SECOND, unseenBy, type Budget, type Mark } from './budget.js';
import { meanDrop } from './drops.js';

/** A call of unstated cost may take as little as this share of the mean. */
const LEAST_SHARE = 0.75;
/** Rivals are forgotten after three windows, within these bounds. */
const [MIN_RIVALS_MS, MAX_RIVALS_MS] = [10 * SECOND, 45 * SECOND];

/** What a load says that it takes, or `undefined`. */
export const statedCost = ({ info, inPoints }: Budget, load: Load) =>
  inPoints && !load.amounts ? undefined : amountOf(load, info.quotaUnit);

/** Whether our own count of what was spent can be relied on. */
export const isExact = (budget: Budget, load: Load, now: number) =>
  statedCost(budget, load) !== undefined && now >= budget.rivalsUntil;

/** What the budget is expected to fall by. */
export function costOf(budget: Budget, load: Load, now: number): number {
  const stated = statedCost(budget, load);
  if (stated === 0 || isExact(budget, load, now)) return stated!;
  const { flow, size } = budget;
  const each = meanDrop(budget);
  // A bucket that refills loses nothing by a generous reserve. A window does, so beside rivals it errs by one call the other way.
  const expected = flow ? 2 * each : each - (stated ?? 0) / load.count;
  return Math.max(stated ?? 0, load.count * Math.min(expected, size / 2));
}

/** The least that an expected `cost` may come to. Rivals that took nothing between the last two reports may have stopped. */
export function leastCostOf(budget: Budget, load: Load, cost: number): number {
  const stated = statedCost(budget, load);
  if (stated === undefined) return LEAST_SHARE * cost;
  return Math.max(stated, Math.min(cost, budget.drops.latest ?? cost));
}

/** Whether a report says that the budget cannot cover the call. */
export const isSpent = (budget: Budget, { remaining }: Report, load: Load) =>
  !covers(remaining, statedCost(budget, load) ?? costOf(budget, load, 0));

/** Others are spending too if less is left than there would be had the server already counted all that we have sent. */
export function watchForRivals(
  budget: Budget,
  { remaining }: Report,
  mark: Mark,
  load: Load,
  answerMs: number,
  now: number,
): void {
  const { flow } = budget;
  // A measured flow is what the others leave us.
  // So is a report from before a refusal, or before the budget was last thought again.
  const outdated = now - answerMs < Math.max(budget.until, budget.search.since);
  if (outdated || flow?.origin || statedCost(budget, load) === undefined) return;
  const slack = flow ? 1 + flow.rate * answerMs : 0;
  if (remaining + unseenBy(budget, mark) + slack < mark.left)
    budget.rivalsUntil = now + Math.min(MAX_RIVALS_MS, Math.max(MIN_RIVALS_MS, 3 * budget.windowMs));
}

/** The budgets that a refusal shows to be empty, and that so explain it. */
export const spentBy = (state: KeyState, { call }: Ticket, { limits, partition }: Outcome) =>
  limits.flatMap((report) => {
    const budget = state.budgets[idOf(report, partition ?? call.route.partition)];
    return budget && report.quotaUnit !== CONCURRENT && isSpent(budget, report, call) ? budget : [];
  });
