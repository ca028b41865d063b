// Finds the longest that the server holds a unit, since a window need be no longer.
// This corrects a window or a flow that is too slow where no scout can, as when answers are slow.
import { SECOND, wholeSeconds, type Budget } from './budget.js';
import { ageOfReturn, type Evidence } from './evidence.js';
import { failedWindow, shorten } from './search.js';

/** A round has to take in a whole window: it lasts this many budgets' worth, and this many calls at least. */
const [ROUND_BUDGETS, ROUND_CALLS] = [1.5, 12];
/** A shorter window is tried if it is under this share of the present one. */
const WORTH_TRYING = 0.87;
/** Calls go in bunches, which makes units look older than they are. */
const BUNCHING_MS = 0.4 * SECOND;

export function watchHolding(budget: Budget, evidence: Evidence, now: number): void {
  const { mark, refusal, sentAt } = evidence;
  const { search, size, flow } = budget;
  const matters = flow ? flow.origin : (mark.promise ?? search.round);
  if (!matters || refusal || sentAt < search.since || now < budget.rivalsUntil) return;
  const ageMs = ageOfReturn(budget, evidence);
  // Nothing has come back yet, or the answer is older than the log.
  if (ageMs === Infinity) return;

  const windowMs = flow ? size / flow.rate : budget.windowMs;
  const round = (search.round ??= { longestMs: 0, least: size, spent: 0 });
  round.longestMs = Math.max(round.longestMs, ageMs);
  round.least = Math.min(round.least, evidence.report.remaining);
  round.spent += mark.cost;
  if (round.spent < Math.max(ROUND_CALLS * mark.cost, ROUND_BUDGETS * size)) return;
  search.round = undefined;

  const heldMs = wholeSeconds(round.longestMs - BUNCHING_MS);
  // A flow that keeps the budget empty is at the server's own rate.
  const flowIsRight = flow && (round.least <= size / 10 || heldMs <= failedWindow(budget));
  if (heldMs < WORTH_TRYING * windowMs && !flowIsRight) shorten(budget, heldMs, now);
}
