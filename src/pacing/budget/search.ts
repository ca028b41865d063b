// The search for a window's length: it is longer than any that has failed, and no longer than any that has held.
import { SECOND, wholeSeconds, type Budget } from './budget.js';
import { SHORT_WINDOW_MS } from './resets.js';

/** A window that nothing states is narrowed to within this share. */
const PRECISION = 0.06;
/** A failure may have been a passing fault. It stands for so many budgets' worth of calls, and twice as long each time that it comes again. */
const [FIRST_BUDGETS, MAX_BUDGETS] = [2, 100];

export const hasHeld = ({ search, windowMs }: Budget) => search.heldMs === windowMs;

/** The window whose failure still stands, or 0. */
export const failedWindow = ({ search: { failed }, spent }: Budget) =>
  failed && spent < failed.until ? failed.ms : 0;

/** Whether the window has failed once, and is kept with more caution. */
export const hasSlipped = ({ search, spent }: Budget) => spent < search.slippedUntil!;

/** The spending up to which a caution stands that only a refusal could test. */
export const lapseOf = ({ spent, size }: Budget) => spent + MAX_BUDGETS * size;

/** `wasTried`: it is a shorter window that we had only tried out. */
export function noteFailure({ search, spent, size }: Budget, ms: number, wasTried: boolean): void {
  const last = wasTried || search.failed?.ms === ms ? search.failed : undefined;
  const budgets = last ? Math.min(MAX_BUDGETS, last.budgets * (spent < last.until ? 1 : 2)) : FIRST_BUDGETS;
  search.failed = { ms, budgets, until: spent + budgets * size };
}

/** Drops the evidence so far. Calls that were sent before now bring no more. */
export function restartSearch({ search }: Budget, now: number): void {
  search.since = now;
  search.trough = search.round = undefined;
}

/** Puts a window on trial. */
export function tryWindow(budget: Budget, windowMs: number, now: number): void {
  const { search } = budget;
  budget.windowMs = Math.max(SECOND, windowMs);
  budget.flow = undefined;
  if (search.heldMs! <= budget.windowMs) search.heldMs = undefined;
  [search.back, search.tried, search.slippedUntil] = [0, false, undefined];
  restartSearch(budget, now);
}

/** Tries a window that the reports have shown, whatever the resets suggest. */
export function shorten(budget: Budget, windowMs: number, now: number): void {
  if (failedWindow(budget) >= windowMs) budget.search.failed = undefined;
  [budget.search.overstated, budget.steps] = [true, false];
  tryWindow(budget, windowMs, now);
}

/** Goes back to a longer window that has held, or else tries this one. */
export function lengthen(budget: Budget, windowMs: number, now: number): void {
  const { heldMs = 0 } = budget.search;
  budget.search.overstated = budget.steps = false;
  tryWindow(budget, heldMs > budget.windowMs ? heldMs : windowMs, now);
}

/** A window that is shorter than the one that has held, and that nothing has ruled out. It is longer than `leastMs`. */
function candidate(budget: Budget, leastMs = 0): number | undefined {
  const { windowMs, timed, clock, info, nearestMs = 0 } = budget;
  const failedMs = Math.max(failedWindow(budget), leastMs);
  if (info.windowSeconds || windowMs - failedMs <= Math.max(SECOND, windowMs * PRECISION)) return undefined;
  // Retry-After may have included a penalty.
  if (!timed) return wholeSeconds((failedMs + windowMs - SECOND) / 2);
  if (clock) return windowMs <= SHORT_WINDOW_MS ? windowMs - SECOND : undefined;
  // A weighted window's time until full is one to two windows, and by then it looks like a fixed one.
  return failedMs < windowMs / 2 && nearestMs > windowMs / 2 ? wholeSeconds(windowMs / 2) : undefined;
}

/** Whether the window may be too long, while answers are too slow for a scout to tell in good time. */
export const isSlowAndUnsure = (budget: Budget) =>
  (budget.answers?.meanMs ?? 0) > budget.windowMs / 2 && candidate(budget) !== undefined;

/** The window that is worth a scout, if any is. Where units are not seen to step, reports show a shorter one by themselves. */
export const shorterWindow = (budget: Budget, leastMs: number) =>
  budget.steps || isSlowAndUnsure(budget) ? candidate(budget, leastMs) : undefined;
