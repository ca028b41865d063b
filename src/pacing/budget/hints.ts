// The first guess at a window's length, from how far off the resets are.
import { covers, SECOND, type Budget } from './budget.js';
import type { Evidence } from './evidence.js';
import { failedWindow, hasHeld, tryWindow } from './search.js';

/** A time is clearly short of a window if it is under this share of it. */
export const SHORT_OF = 0.75;

export function takeHint(budget: Budget, evidence: Evidence, now: number): void {
  const { report, mark, refusal, resetAt, hintMs, isNewest } = evidence;
  const { search, windowMs, timed, info, clock } = budget;
  // A refusal's reset may be the end of a penalty.
  if (!report.windowSeconds && (resetAt === undefined || refusal)) return;
  budget.timed = true;
  budget.nearestMs = Math.min(budget.nearestMs ?? Infinity, hintMs);

  // A stated length stands unless it has failed. One from Retry-After gives way to a much shorter hint.
  const isStated = report.windowSeconds && hintMs < windowMs && !failedWindow(budget);
  const isRestated = report.windowSeconds !== info.windowSeconds;
  const wasPenalty = !timed && hintMs + (clock ? SECOND : 0) < SHORT_OF * windowMs;
  if (isStated || isRestated || wasPenalty || (hintMs > windowMs && !search.overstated))
    tryWindow(budget, hintMs, now);

  // A sliding log that others have filled frees a unit at a time, and says when the next is due.
  const movedMs = isNewest && !clock ? resetAt! - budget.resetAt! : 0;
  const isNext = movedMs > SECOND && Math.max(hintMs, movedMs) < SHORT_OF * windowMs;
  if (isNext && !covers(report.remaining, mark.cost)) search.open &&= hasHeld(budget);
}
