// What the resets suggest of a window's length: by how far off they are, and by how they move.
import { covers, SECOND, type Budget } from './budget.js';
import type { Evidence } from './evidence.js';
import { failedWindow, hasHeld, shorten, tryWindow } from './search.js';

/** A time is clearly short of a window if it is under this share of it. */
export const SHORT_OF = 0.75;

export function takeHint(budget: Budget, evidence: Evidence, now: number): void {
  const { report, refusal, resetAt, hintMs } = evidence;
  const { search, windowMs, timed, info, clock } = budget;
  // A refusal's reset may be the end of a penalty, unless Retry-After gives another time.
  const differs = refusal?.retryAfterMs && Math.abs(resetAt! - now - refusal.retryAfterMs) > 2 * SECOND;
  if (!report.windowSeconds && (resetAt === undefined || (refusal && !differs))) return;

  const isForgiven = report.windowSeconds && hintMs < windowMs && !failedWindow(budget);
  const isRestated = report.windowSeconds !== info.windowSeconds || isForgiven;
  const wasPenalty = !timed && hintMs + (clock ? SECOND : 0) < SHORT_OF * windowMs;
  budget.timed = true;
  budget.nearestMs = Math.min(budget.nearestMs ?? Infinity, hintMs);
  if (isRestated || wasPenalty || (hintMs > windowMs && !search.overstated)) tryWindow(budget, hintMs, now);
}

export function followReset(budget: Budget, evidence: Evidence, now: number): void {
  const { report, mark, refusal, sentAt, resetAt, hintMs, isNewest } = evidence;
  if (!isNewest || refusal || resetAt === undefined) return;
  const { search, size, windowMs, info, clock } = budget;
  const stride = (budget.stride ??= { to: resetAt, ms: 0 });
  const wasAt = stride.to;
  const movedMs = Math.round((resetAt - wasAt) / SECOND) * SECOND;
  stride.to = resetAt;
  if (movedMs <= SECOND) return;
  stride.ms = resetAt - sentAt > movedMs / 2 ? movedMs : 0;
  if (clock) return;

  // A weighted window's time until full moves on by a window while it is still a window away. A bucket's grows only with what is spent.
  const isEarly = sentAt < wasAt - 2 * SECOND || hintMs >= 2 * movedMs;
  const recedes =
    report.resetSeconds! > info.resetSeconds! && size - report.remaining < 1.5 * (size - info.remaining);
  const fits =
    hintMs <= 2 * movedMs + SECOND &&
    (budget.flow ?? movedMs < 0.9 * windowMs) &&
    movedMs > failedWindow(budget);
  if (isEarly && recedes && fits && !report.windowSeconds) shorten(budget, movedMs, now);
  // A sliding log that others have filled frees a unit at a time, and says when the next is due.
  else if (Math.max(hintMs, movedMs) < SHORT_OF * windowMs && !covers(report.remaining, mark.cost))
    search.open &&= hasHeld(budget);
}
