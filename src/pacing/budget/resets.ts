// What a stated reset says: by when there is more, and how long the window may be.
import type { Report } from '../../model/outcome.js';
import { SECOND, type Budget } from './budget.js';

/** The rounding of a dated reset is worth finding out in windows up to this long. In longer ones it is waited out. */
export const SHORT_WINDOW_MS = 20 * SECOND;

/** Sets the server's clock against ours. It was read while the call was out, and `Date` drops the part of a second. */
export function readClock(budget: Budget, { dated }: Report, sentAt: number, now: number): void {
  if (!dated) return void (budget.clock = undefined);
  const least = dated.now * SECOND - now;
  const most = least + (Number.isInteger(dated.now) ? SECOND : 0) + (now - sentAt);
  const known =
    budget.clock && budget.clock.least <= most && budget.clock.most >= least ? budget.clock : undefined;
  budget.clock = { least: Math.max(least, known?.least ?? least), most: Math.min(most, known?.most ?? most) };
}

/** By when the report says that there is more. A reset of 0 says nothing. */
export function resetOf(
  { clock, windowMs }: Budget,
  { resetSeconds, dated }: Report,
  countedAt: number,
): number | undefined {
  // It may have been rounded down.
  if (dated) return dated.reset * SECOND - clock!.least + (windowMs > SHORT_WINDOW_MS ? SECOND : 0);
  return resetSeconds ? countedAt + resetSeconds * SECOND : undefined;
}

/** The window that a report suggests, in whole seconds, or 0. A dated reset may be rounded up, so of a short one this is the shorter reading. */
export function suggestedWindow(
  { clock }: Budget,
  { windowSeconds, resetSeconds = 0, dated }: Report,
  sentAt: number,
  now: number,
): number {
  if (windowSeconds) return Math.max(1, windowSeconds) * SECOND;
  if (!dated) return Math.ceil(resetSeconds) * SECOND;
  const longestMs = dated.reset * SECOND - clock!.least - sentAt;
  const isQuick = now - sentAt < SECOND;
  const doubtMs = isQuick ? now - sentAt + Math.min(clock!.most - clock!.least, SECOND) : SECOND / 2;
  const shortestMs = Math.floor((longestMs - doubtMs) / SECOND) * SECOND;
  return shortestMs > (isQuick ? SHORT_WINDOW_MS : 5 * SECOND)
    ? Math.ceil(longestMs / SECOND) * SECOND
    : Math.max(SECOND, shortestMs);
}
