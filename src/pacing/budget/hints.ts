// What the resets suggest of a window's length: by how far off they are, and by how they move.
import { covers, SECOND, type Budget } from './budget.js';
import { isFresh, type Evidence } from './evidence.js';
import { failedWindow, hasHeld, shorten, tryWindow } from './search.js';

/** A time is clearly short of a window if it is under this share of it. */
export const SHORT_OF = 0.75;

export function takeHint(budget: Budget, evidence: Evidence, now: number): void {
  const { report, refusal, sentAt, resetAt, hintMs, isNewest } = evidence;
  const { search, size, windowMs, timed, clock, newest } = budget;
  // A refusal's reset may be the end of a penalty, unless Retry-After gives another time.
  const differs = refusal?.retryAfterMs && Math.abs(resetAt! - now - refusal.retryAfterMs) > 2 * SECOND;
  if (!report.windowSeconds && (resetAt === undefined || (refusal && !differs))) return;
  budget.timed = true;
  budget.nearestMs = Math.min(budget.nearestMs ?? Infinity, hintMs);

  // A stated length stands unless it has failed. One from Retry-After gives way to a much shorter hint.
  const isStated = report.windowSeconds && hintMs < windowMs && hintMs > failedWindow(budget);
  const wasPenalty = !timed && !search.failed && hintMs + (clock ? SECOND : 0) < SHORT_OF * windowMs;
  // Half the budget is back in a small part of the window, and the call that finds it full sees the true length.
  const refilled = isNewest && !refusal && isFresh(budget, evidence) && newest.remaining < size / 2;
  const wasAbsurd = refilled && Math.max(hintMs, sentAt - newest.sentAt) < windowMs / 4;
  if (isStated || wasPenalty || wasAbsurd || (hintMs > windowMs && !search.overstated))
    tryWindow(budget, hintMs, now);
}

/** Takes in a reset that is a delay, and has moved on since the last report. */
export function followReset(budget: Budget, evidence: Evidence, now: number): void {
  const { report, mark, refusal, sentAt, resetAt, hintMs, isNewest } = evidence;
  const { search, size, windowMs, info, clock, flow, newest } = budget;
  const movedMs = Math.round((resetAt! - newest.resetAt!) / SECOND) * SECOND;
  if (!(movedMs > SECOND) || !isNewest || refusal || clock) return;

  // A weighted window's time until full moves on by a window while it is still a window away.
  const isEarly = sentAt < newest.resetAt! - 2 * SECOND || hintMs >= 2 * movedMs;
  const fits = hintMs <= 2 * movedMs + SECOND && movedMs > failedWindow(budget) && !report.windowSeconds;
  // A bucket's does so only as it is spent.
  const recedes =
    report.resetSeconds! > info.resetSeconds! && size - report.remaining < 1.5 * (size - info.remaining);
  if (isEarly && fits && recedes && (flow || movedMs < 0.9 * windowMs)) shorten(budget, movedMs, now);
  // A sliding log that others have filled frees a unit at a time, and says when the next is due.
  else if (Math.max(hintMs, movedMs) < SHORT_OF * windowMs && !covers(report.remaining, mark.cost))
    search.open &&= hasHeld(budget);
}
