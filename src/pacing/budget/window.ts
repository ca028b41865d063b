// A budget whose units come back one window after they were spent, or sooner. That holds of fixed windows,
// sliding logs and buckets alike, so once the window is known no answer has to be waited for.
import type { Report } from '../../model/outcome.js';
import { blockedBy, spentAfter } from '../log.js';
import { SECOND, type Budget, type Trial } from './budget.js';

/** A window that nothing states is tried this much longer each time, and then narrowed to within this share. */
const STRETCH = 1.5;
const PRECISION = 0.04;

/** The rounding of a dated reset is worth finding out in windows up to this long. In longer ones it is waited out. */
export const SHORT_WINDOW_MS = 20 * SECOND;

/** When the window frees enough for `cost`. */
export const freeAt = ({ log, size, windowMs }: Budget, cost: number) =>
  blockedBy(log, size, cost) + windowMs;

/** What is left by the window alone. */
export const windowLevel = ({ size, log, windowMs }: Budget, now: number) =>
  size - spentAfter(log, now - windowMs);

/** Sets the server's clock against ours. It was read while the call was out, and `Date` drops the part of a second. */
export function readClock(
  budget: Budget,
  { dated }: Report,
  sentAt: number,
  countedAt: number,
  now: number,
): void {
  if (!dated) return void (budget.clock = undefined);
  const least = dated.now * SECOND - now;
  const most = least + (Number.isInteger(dated.now) ? SECOND : 0) + (now - sentAt);
  const known =
    budget.clock && budget.clock.least <= most && budget.clock.most >= least ? budget.clock : undefined;
  budget.clock = {
    least: Math.max(least, known?.least ?? least),
    most: Math.min(most, known?.most ?? most),
    reachMs: Math.max(dated.reset * SECOND - countedAt, known?.reachMs ?? -Infinity),
  };
}

/** The window that the reports suggest, in whole seconds, or 0. A dated reset may be rounded up, so the shorter reading is tried first. */
export function suggestedWindow({ clock }: Budget, { windowSeconds, resetSeconds = 0 }: Report): number {
  if (windowSeconds) return windowSeconds * SECOND;
  if (!clock) return Math.ceil(resetSeconds) * SECOND;
  const shortestMs =
    Math.floor((clock.reachMs - Math.min(clock.most, clock.least + SECOND)) / SECOND) * SECOND;
  return shortestMs > SHORT_WINDOW_MS
    ? Math.ceil((clock.reachMs - clock.least) / SECOND) * SECOND
    : Math.max(SECOND, shortestMs);
}

/** Puts a window on trial. */
export function tryWindow(budget: Budget, windowMs: number, now: number, known?: Partial<Trial>): void {
  budget.windowMs = Math.max(SECOND, windowMs);
  budget.trial = { failedMs: budget.windowMs - SECOND, ...known, since: now, accepted: 0 };
}

/** A call that the window let go found what it expected. Half a budget of those, or one that finds that much, ends the trial. */
export function windowHeld(budget: Budget, remaining: number, cost: number, now: number): void {
  const { trial, windowMs, size } = budget;
  if (trial && (trial.accepted += cost) + remaining > size / 2) narrow(budget, trial.failedMs, windowMs, now);
}

/** Nothing had come back when the window said so, and the server does not say when it will. */
export function stretchWindow(budget: Budget, now: number): void {
  const { windowMs, trial } = budget;
  if (trial?.heldMs && trial.heldMs > windowMs) narrow(budget, windowMs, trial.heldMs, now);
  else tryWindow(budget, Math.ceil((windowMs * STRETCH) / SECOND) * SECOND, now, { failedMs: windowMs });
}

/** Tries halfway between a window that failed and one that held, or settles on the second if they are close. */
function narrow(budget: Budget, failedMs: number, heldMs: number, now: number): void {
  if (heldMs - failedMs > Math.max(SECOND, heldMs * PRECISION)) {
    tryWindow(budget, Math.round((failedMs + heldMs) / 2 / SECOND) * SECOND, now, { failedMs, heldMs });
  } else {
    [budget.windowMs, budget.trial] = [heldMs, undefined];
  }
}
