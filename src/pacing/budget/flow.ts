// A budget whose units come back a few at a time, as in a token bucket. Its rate is stated, or is measured from the reports.
import type { Report } from '../../model/outcome.js';
import { LAG_MS, SECOND, type Budget } from './budget.js';
import { rateByRetry, rateOfReturn, totalOf, windowByRetry, type Evidence } from './evidence.js';
import { failedWindow, lapseOf, restartSearch, tryWindow } from './search.js';

/** The expected rate counts for as much as this many measured units. */
const PRIOR_UNITS = 2;
/** A measured rate is shaded by this much. The rest builds up at the server, and the next report hands it out. */
const SHADE = 0.98;
/** A measurement goes back this many budgets' worth at most, so that it follows a change. */
const MEMORY = 4;
/** A flow that finds this share of the budget more than it thought has met a window's reset. */
const SURPLUS = 0.6;
/** A rate is only a guess until this many calls' worth have come back. */
const GUESS_CALLS = 4;

/** Whether the budget may be taken for a flow. One that was refused as such is not, for a while. */
export const mayFlow = ({ search, spent }: Budget) => spent >= (search.flowFailedUntil ?? 0);

/** Starts a flow at this rate, or the lower one that Retry-After shows. */
export function enterFlow(budget: Budget, evidence: Evidence, rate: number, now: number): void {
  restartSearch(budget, now);
  startFlow(budget, evidence.sentAt, totalOf(budget, evidence), Math.min(rate, rateByRetry(evidence)));
}

function startFlow(budget: Budget, at: number, total: number, rate: number): void {
  budget.flow = { rate, origin: { at, total, rate }, refusedAt: budget.flow?.refusedAt };
}

/** Takes a report into a measured flow, or goes back to a window if no flow explains it. */
export function judgeFlow(budget: Budget, evidence: Evidence, now: number): void {
  const { report, mark, refusal, sentAt, hintMs, isNewest } = evidence;
  const { size, windowMs, newest, search } = budget;
  const flow = budget.flow!;
  if (!flow.origin || !isNewest || sentAt < search.since - LAG_MS) return;

  const isGuess = totalOf(budget, evidence) - flow.origin.total < GUESS_CALLS * mark.cost;
  const stalled = rateByRetry(evidence) < flow.rate / 2;
  const surplus = report.remaining - Math.max(newest.remaining, mark.left + mark.racing);
  if (stalled || surplus >= Math.max(2 * mark.cost, size * SURPLUS)) {
    const leastMs = Math.max(failedWindow(budget) + SECOND, hintMs, windowByRetry(budget, evidence, now));
    return tryWindow(budget, Math.max(windowMs, leastMs), now);
  }

  measureFlow(budget, evidence);
  if (!refusal || isGuess || sentAt < flow.refusedAt!) return;
  if (flow.refusedAt === undefined) return void (budget.flow!.refusedAt = now);
  // A sliding log gives back in the bunches that it was sent. A window of the same rate is safe for that, and for a bucket.
  search.flowFailedUntil = lapseOf(budget);
  [search.overstated, budget.steps] = [true, false];
  tryWindow(budget, size / Math.max(flow.rate, rateOfReturn(budget, evidence)), now);
}

function measureFlow(budget: Budget, evidence: Evidence): void {
  const { flow, size } = budget;
  const [origin, at, total] = [flow!.origin!, evidence.sentAt, totalOf(budget, evidence)];
  // A full bucket spills, which hides its rate.
  if (evidence.report.remaining >= 0.75 * size) return startFlow(budget, at, total, flow!.rate);
  // Reports are whole numbers, so up to one unit of the rise may have been there before.
  const risen = Math.max(0, total - origin.total - 1);
  flow!.rate = (SHADE * (risen + PRIOR_UNITS)) / (at - origin.at + PRIOR_UNITS / origin.rate);
  if (risen > Math.max(100, MEMORY * size))
    flow!.origin = { at: (origin.at + at) / 2, total: (origin.total + total) / 2, rate: flow!.rate };
}

/** Takes in a rate that the server states. It comes from rounded figures, which matter least when the bucket is emptiest. */
export function stateFlow(budget: Budget, { refillPerSecond, resetSeconds = 0, quota }: Report): void {
  const { flow, windowMs, info } = budget;
  const rate = refillPerSecond! / SECOND;
  const better =
    !flow || flow.origin || quota !== info.quota || resetSeconds * SECOND > windowMs * 0.9 || !resetSeconds;
  budget.flow = { rate: better ? rate : Math.min(rate, flow.rate) };
  budget.windowMs = flow ? Math.max(windowMs, resetSeconds * SECOND) : resetSeconds * SECOND;
}

/** The most that a bucket can hold after what we have spent since a time. It may have been full in between, and spilled. */
export function ceilingOf({ log: { entries }, size, flow }: Budget, since: number, now: number): number {
  let [ceiling, spent] = [size, 0];
  for (let index = entries.length - 1; flow && index >= 0 && entries[index]![0] > since; index--) {
    const [at, amount] = entries[index]!;
    spent += amount;
    ceiling = Math.min(ceiling, size - spent + flow.rate * Math.max(0, now - at));
  }
  return ceiling;
}
