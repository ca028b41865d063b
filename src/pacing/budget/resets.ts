// The times that a server states: by when there is more, and until when it refuses.
import type { Report, Verdict } from '../../model/outcome.js';
import { LAG_MS, SECOND, type Reading } from './supply.js';

export interface Resets {
  resetAt?: number;
  until: number;
  /** For resets that are dates: bounds on how far the server's clock is ahead of ours. */
  clock?: { least: number; most: number };
}

/** Bounds on how far off a report's reset was when the server counted the call, or the window of its policy. */
export interface Hint {
  kind: 'policy' | 'delay' | 'date';
  leastMs: number;
  mostMs: number;
}

export const wholeSeconds = (ms: number) => Math.max(1, Math.ceil(ms / SECOND)) * SECOND;

/** Sets the server's clock against ours. It was read while the call was out, and `Date` drops the part of a second. */
export function readClock(resets: Resets, { dated }: Report, sentAt: number, now: number): void {
  if (!dated) return;
  const least = dated.now * SECOND - now;
  const most = least + (Number.isInteger(dated.now) ? SECOND : 0) + now - sentAt;
  const { clock } = resets;
  const agrees = clock && clock.least <= most && clock.most >= least;
  resets.clock = agrees
    ? { least: Math.max(least, clock.least), most: Math.min(most, clock.most) }
    : { least, most };
}

export function hintOf({ clock }: Resets, report: Report, { sentAt, countedAt }: Reading): Hint | undefined {
  const { windowSeconds, resetSeconds = 0, dated } = report;
  const ms = (windowSeconds ?? resetSeconds) * SECOND;
  if (windowSeconds || !dated)
    return ms ? { kind: windowSeconds ? 'policy' : 'delay', leastMs: ms, mostMs: ms } : undefined;
  // Most clocks agree, so ours is taken for the server's unless `Date` shows otherwise.
  const { least, most } = clock!;
  const resetAt = dated.reset * SECOND - (least <= 0 && most >= 0 ? 0 : (least + most) / 2);
  return { kind: 'date', leastMs: resetAt - countedAt, mostMs: resetAt - sentAt };
}

/** Takes in the reset of the newest report. */
export function takeReset(
  resets: Resets,
  { resetSeconds, dated }: Report,
  reading: Reading,
  hasRisen: boolean,
): void {
  const { sentAt, countedAt } = reading;
  const { resetAt = 0, clock } = resets;
  if (dated) {
    resets.resetAt = dated.reset * SECOND - clock!.least + SECOND;
  } else if (resetSeconds) {
    // A delay is rounded up, so of one window's resets the earliest is the best.
    const newAt = countedAt + resetSeconds * SECOND;
    const isSame = !hasRisen && resetAt > sentAt && newAt - resetAt < SECOND + countedAt - sentAt;
    resets.resetAt = isSame ? Math.min(resetAt, newAt) : newAt;
  } else {
    resets.resetAt = undefined;
  }
}

/** Retry-After outranks the reset. Without it, a window is shut until its reset, and anything for `backoffMs`. */
export function takeRefusal(
  resets: Resets,
  { retryAfterMs }: Verdict,
  isFlow: boolean,
  backoffMs: number,
  now: number,
) {
  if (retryAfterMs) resets.resetAt = now + retryAfterMs;
  const statedAt = retryAfterMs || !isFlow ? resets.resetAt : undefined;
  resets.until = Math.max(resets.until, statedAt ?? 0, retryAfterMs ? 0 : now + Math.max(LAG_MS, backoffMs));
}
