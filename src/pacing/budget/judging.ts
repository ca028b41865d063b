// Sets each report against what the window promised. A window that holds is relied on more, and one that fails is thought again.
import { enter } from '../log.js';
import { SECOND, wholeSeconds, type Budget } from './budget.js';
import {
  ageOfReturn,
  isFresh,
  rateByRetry,
  rateOfReturn,
  returned,
  windowByRetry,
  type Evidence,
} from './evidence.js';
import { enterFlow, mayFlow } from './flow.js';
import { SHORT_OF } from './hints.js';
import {
  hasHeld,
  hasSlipped,
  isSlowAndUnsure,
  lapseOf,
  lengthen,
  noteFailure,
  restartSearch,
  tryWindow,
} from './search.js';
import { windowLevel } from './window.js';

/** Where the server gives no time at all, each window that is tried is this much longer. */
const STRETCH = 1.5;
/** The same, where units do come back all the time, though too slowly. */
const SMALL_STRETCH = 1.1;
/** What others have spent can make a window look any length, so no estimate stretches it more than this. */
const MAX_STRETCH = 4;

export function judgeWindow(budget: Budget, evidence: Evidence, now: number): void {
  const { report, mark, refusal, sentAt } = evidence;
  const { search, timed, spent, windowMs } = budget;
  const promised = sentAt >= search.since && now >= budget.rivalsUntil ? mark.promise?.level : undefined;
  const fellShort = refusal ? promised! >= 0 : report.remaining + (spent - mark.spent) < promised!;

  if (refusal && now >= budget.rivalsUntil && opensSpent(budget, evidence, now)) slip(budget, now);
  else if (fellShort) windowFailed(budget, evidence, now);
  else if (!refusal && promised !== undefined) windowHeld(budget, evidence);
  else if (refusal && !timed && !search.failed) {
    const byRetryMs = windowByRetry(budget, evidence, now);
    if (byRetryMs > windowMs) tryWindow(budget, byRetryMs, now);
  }
}

/** Whether a whole new window has opened with nothing in it, as a weighted one does that rounds against us. */
function opensSpent(budget: Budget, { sentAt, resetAt }: Evidence, now: number): boolean {
  const { timed, windowMs, search } = budget;
  const isNew = sentAt >= Math.max(search.since, budget.resetAt! - SECOND);
  return (
    Boolean(timed) &&
    isNew &&
    !hasSlipped(budget) &&
    Math.abs(resetAt! - now - windowMs) < (1 - SHORT_OF) * windowMs
  );
}

/** Keeps the window, but with all the caution there is. */
function slip(budget: Budget, now: number): void {
  budget.search.slippedUntil = lapseOf(budget);
  restartSearch(budget, now);
}

/** A call was accepted, and found what the window had promised. */
export function windowHeld(budget: Budget, evidence: Evidence): void {
  const { report, mark, sentAt } = evidence;
  const { search, size, windowMs } = budget;
  // A call that went long after the window allowed shows nothing.
  const isTight = mark.promise!.stepped < size / 2;
  if (isTight && (mark.left < 0 || mark.scout)) {
    search.back += mark.cost;
    if (search.back + report.remaining > size / 2) search.heldMs = windowMs;
  }

  // A weighted window gives back no faster than its limit allows, so all at once or in a rush is a step.
  const lead = report.remaining + mark.spent - (size * (sentAt - search.since)) / windowMs;
  if (lead + mark.racing < (search.trough?.lead ?? Infinity))
    search.trough = { at: sentAt, lead: lead + mark.racing };
  const { at, lead: least } = search.trough!;
  const rushed = sentAt > at && lead - mark.racing - least > 1.5 * mark.cost + size / 10;
  // While calls go evenly, `holding.ts` can see how long the window really is.
  if ((rushed || (isTight && isFresh(budget, evidence))) && !isSlowAndUnsure(budget)) budget.steps = true;
}

/** Less had come back than the window promised. Others have taken some, or the window is longer, or there is none. */
function windowFailed(budget: Budget, evidence: Evidence, now: number): void {
  const { report, mark, refusal } = evidence;
  const { search, size, windowMs, timed, unmoved, newest } = budget;
  // A header that never moves may be no limit at all.
  if (!refusal && !timed && unmoved !== undefined && report.remaining === newest.remaining) return;
  const missing = -(returned(budget, evidence) + mark.racing / 2);
  // Others have taken some if plenty is left all the same, or if more is gone than we have spent since it was full.
  if (report.remaining >= size / 2 || missing >= mark.cost) {
    enter(budget.log, Math.ceil(now), windowLevel(budget, now) - report.remaining);
    budget.full.spent -= Math.max(0, missing);
    return restartSearch(budget, now);
  }

  // One failure of a window that is borne out may be a late arrival, or the rounding of a weighted one.
  const isProven = (budget.steps || hasHeld(budget)) && (timed || search.back > 2 * size);
  const wasShortened = search.heldMs! > windowMs;
  if ((isProven || report.windowSeconds) && !wasShortened && !hasSlipped(budget)) return slip(budget, now);
  noteFailure(budget, windowMs, wasShortened);

  const rate = rateOfReturn(budget, evidence);
  const trickles = returned(budget, evidence) >= mark.cost / 2 && rateByRetry(evidence) > rate / 2;
  const owedMs = ageOfReturn(budget, evidence, mark.cost);
  const capped = (ms: number) => Math.min(ms, MAX_STRETCH * windowMs);
  const hasRoom = !refusal && report.remaining > 0 && mark.promise!.level >= size / 3;
  // With room to spare, the reports have time to lead us up to the length: it is at least the age of what is still counted.
  if (hasRoom && owedMs < Infinity)
    lengthen(budget, capped(Math.max(wholeSeconds(owedMs), windowMs + SECOND)), now);
  else if (!trickles || wasShortened) lengthen(budget, longerWindow(budget, evidence, now), now);
  else if (mayFlow(budget)) enterFlow(budget, evidence, rate, now);
  else tryWindow(budget, capped(Math.max(SMALL_STRETCH * windowMs, size / rate)), now);
}

/** The window to try next. Resets can only have been a rounding short, so beside them a longer Retry-After is a penalty. */
function longerWindow(budget: Budget, evidence: Evidence, now: number): number {
  const { windowMs, timed } = budget;
  if (timed) return windowMs + SECOND;
  const byRetryMs = windowByRetry(budget, evidence, now);
  return byRetryMs ? Math.max(windowMs + SECOND, byRetryMs) : wholeSeconds(windowMs * STRETCH);
}
