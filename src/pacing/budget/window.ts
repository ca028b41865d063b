// The length of a budget's window, and the way in which its units come back. Both start as the safest guess, and
// change when a report contradicts them.
import type { Report } from '../../model/outcome.js';
import { blockedBy } from '../log.js';
import { PREDICTORS, type Shape } from './predictors.js';
import { wholeSeconds, type Hint } from './resets.js';
import { LAG_MS, SECOND, type Reading, type Supply } from './supply.js';

export interface Window {
  ms: number;
  shape: Shape;
  /** What the server has said of it. */
  source: 'nothing' | 'resets' | 'policy' | 'rate';
  /** When it last changed, and whether a call has since found what it promised. */
  since: number;
  isProven: boolean;
  /** When the server's windows open. It takes two that are seen from their start to tell. */
  opens?: 'seen once' | 'with a call' | 'on the clock';
  /** The last report that found the budget full, and the one from which the supply has risen fastest. */
  full: Reading;
  trough: Reading;
  /** The length before a scout found a shorter one, and the longest that a scout has found too short. */
  heldMs?: number;
  scoutedMs: number;
  /** The length that last broke its promise. That may have been a passing fault, so it lapses with our spending. */
  failed?: { ms: number; budgets: number; until: number };
}

/** A report, and the call that brought it. */
export interface Evidence {
  supply: Supply;
  size: number;
  cost: number;
  reading: Reading;
  /** It went because the window or the reset said that it could. */
  wasDue: boolean;
  /** If it was refused: when the server said to come back, or 0. */
  retryAt?: number;
  now: number;
}

/** A failure stands for this many budgets' worth of calls, and this many times longer each time that it comes again. */
const LAPSE = { budgets: 10, growth: 4 };
/** The rounding of a date is worth a try in windows up to this long, and a scout in those up to this long. */
const MAX_ROUNDED_MS = 20 * SECOND;
const MAX_SCOUTED_MS = 2700 * SECOND;
/** A window that nothing states is narrowed to within this share. */
const PRECISION = 0.06;

export function createWindow(full: Reading, guessMs = 0): Window {
  const ms = Math.max(SECOND, guessMs);
  return {
    ms,
    shape: 'weighted',
    source: 'nothing',
    since: 0,
    isProven: false,
    full,
    trough: full,
    scoutedMs: 0,
  };
}

export const dueAt = ({ shape, ms }: Window, supply: Supply, size: number, cost: number) =>
  PREDICTORS[shape](supply, size, ms, cost);

const isFull = ({ reading, size, cost }: Evidence) => reading.remaining >= size - cost;
const failedMs = ({ failed }: Window, { spent }: Supply) => (failed && spent < failed.until ? failed.ms : 0);

function change(window: Window, ms: number, now: number, shape: Shape = 'weighted'): void {
  Object.assign(window, { ms, shape, since: now, isProven: false });
}

/** A rate that comes of a time until full is rounded, so only as much of it is taken as the figures prove. */
export function takeRate(window: Window, report: Report, size: number): void {
  const { refillPerSecond, resetSeconds = 0, remaining } = report;
  const statedMs = (size * SECOND) / refillPerSecond!;
  const provenMs = (size * resetSeconds * SECOND) / Math.max(0.5, size - remaining - 1);
  const ms = Math.max(statedMs, Math.min(provenMs, window.source === 'rate' ? window.ms : Infinity));
  Object.assign(window, { ms, shape: 'flow', source: 'rate', isProven: true });
}

/** Learns the length from a reset: a window is at least as long as the time to any reset, and its first call sees the whole. */
export function takeHint(window: Window, { leastMs, mostMs, kind }: Hint, evidence: Evidence): void {
  const { supply, size, reading, wasDue, now } = evidence;
  const { ms, source, opens } = window;
  const roundingMs = kind === 'date' && opens === 'with a call' ? SECOND : 0;
  const [shortest, longest] = [wholeSeconds(leastMs - roundingMs), wholeSeconds(mostMs - roundingMs)];
  window.source = kind === 'policy' ? kind : 'resets';
  if (isFull(evidence)) window.opens ??= 'seen once';
  if (source === 'nothing' || source === 'rate') return change(window, longest, 0);
  if (window.shape === 'flow' || window.heldMs) return;

  const used = size - reading.remaining;
  if (shortest > ms) {
    // A call that has been overtaken may have arrived at any time.
    if (kind === 'date' && reading.sentAt < supply.newest.sentAt) return;
    // A reset that recedes in step with our spending, with nothing back, is the time that a bucket takes to fill.
    const isInStep = shortest / used <= ms && shortest / used > ms - (kind === 'date' ? 2 : 1) * SECOND;
    const recedes = shortest >= 2 * ms && isInStep && reading.least <= window.full.most;
    if (recedes && opens && kind !== 'policy' && !window.isProven)
      return change(window, (size * shortest) / used, now, 'flow');
    if (opens === 'seen once') window.opens = 'on the clock';
    return change(window, shortest, now);
  }
  if (wasDue && longest === ms && ms > SECOND) window.isProven = true;
  if (kind === 'policy' || isFull(evidence))
    shorten(window, longest, kind === 'date' && opens === 'seen once', evidence);
}

/** `hintMs` is the length that a policy gives, or the reset of a window that has just opened. */
function shorten(window: Window, hintMs: number, mayBeRounded: boolean, evidence: Evidence): void {
  const { supply, size, reading, wasDue, now } = evidence;
  const { ms, source, opens, failed } = window;
  const tooShortMs = failedMs(window, supply);
  // What has lengthened the window may have been a passing fault, or one absurd header.
  const hasLapsed = !tooShortMs && (source === 'policy' || (failed?.ms && opens !== 'on the clock'));
  const wasAbsurd = hintMs < ms / 4 && ageOf(evidence, reading.least - size / 2) < ms / 4;
  if (hintMs < ms && (hasLapsed || wasAbsurd)) {
    if (opens === 'on the clock') window.opens = 'seen once';
    if (failed) failed.ms = 0;
    return change(window, hintMs, now);
  }
  if (opens === 'with a call' && hintMs < ms && hintMs > tooShortMs) return change(window, hintMs, now);

  // A date that is just as far off at the next window's start has been rounded, most likely up, so a second less is tried.
  const isAsFar = mayBeRounded && wasDue && hintMs <= Math.min(ms, MAX_ROUNDED_MS);
  if (!isAsFar || hintMs - SECOND <= tooShortMs) return;
  window.opens = 'with a call';
  change(window, hintMs - SECOND, now);
}

/** Sets a report against what the window promised. It returns what others seem to have spent. */
export function judge(window: Window, evidence: Evidence): number {
  const { supply, size, cost, reading, wasDue, retryAt, now } = evidence;
  const { ms, shape, source, isProven } = window;
  const heldForMs = ageOf(evidence, reading.most + 1);
  const isShort =
    (shape === 'flow' ? retryAt !== undefined : heldForMs >= ms && heldForMs < Infinity) &&
    dueAt(window, supply, size, reading.most + 1 - supply.spent) <= reading.sentAt;

  if (isShort && !isFull(evidence) && reading.sentAt >= window.since) {
    // No unit of ours is held for much longer than a window that is known, so what is missing is not ours.
    if (shape !== 'flow' && heldForMs > (isProven ? 1.5 : 4) * ms && (isProven || source !== 'nothing'))
      return size - reading.remaining - cost;
    noteFailure(window, evidence);
    rethink(window, evidence);
  } else if (retryAt === undefined) {
    confirm(window, evidence);
  } else if (source === 'nothing' && !window.failed) {
    change(window, Math.max(ms, lengthByRetry(evidence)), now);
  } else if (wasDue && shape === 'weighted' && reading.sentAt >= window.since) {
    // A weighted window that rounds against us is still empty at its reset.
    noteFailure(window, evidence);
    change(window, ms, now, 'strict');
  }
  return 0;
}

/** Takes in an accepted call that found all that was promised. */
function confirm(window: Window, evidence: Evidence): void {
  const { supply, size, reading, wasDue } = evidence;
  const { shape, ms, trough } = window;
  if (shape === 'flow') window.ms = Math.min(ms, lengthByFlow(window, evidence));
  if (isFull(evidence) && reading.sentAt > window.full.sentAt) window.full = reading;
  if (reading.sentAt < Math.max(window.since, trough.sentAt)) return;
  if (wasDue && reading.remaining > 0) window.isProven = true;

  // No weighted window gives back faster than its limit, or all that it had lent a window ago.
  const excess = reading.least - trough.most - (size * (reading.countedAt - trough.sentAt)) / ms;
  if (excess < 0 || trough.sentAt < window.since) window.trough = reading;
  const isAllBack = isFull(evidence) && ageOf(evidence, reading.least - reading.remaining) < ms + 2 * SECOND;
  const mayStep = shape === 'weighted' || (shape === 'strict' && !failedMs(window, supply));
  if (mayStep && (isAllBack || (excess > size / 4 + 1 && trough === window.trough))) window.shape = 'step';
}

function noteFailure(window: Window, { supply, size }: Evidence): void {
  const { failed, ms } = window;
  const budgets = failed ? failed.budgets * (supply.spent < failed.until ? 1 : LAPSE.growth) : LAPSE.budgets;
  window.failed = { ms, budgets, until: supply.spent + budgets * size };
}

/** Less has come back than was promised, so this takes the next most generous window that explains the report. */
function rethink(window: Window, evidence: Evidence): void {
  const { reading, retryAt, now } = evidence;
  const { ms, shape, source, isProven, heldMs = 0 } = window;
  const flowMs =
    source !== 'policy' && isTrickle(window, evidence) && Math.max(1.1 * ms, lengthByFlow(window, evidence));
  if (shape === 'flow')
    return change(window, Math.max(Math.min(ms, heldMs || ms), lengthByRetry(evidence)), now, 'strict');
  if (shape === 'weighted' && flowMs) return change(window, flowMs, now, 'flow');
  // One failure of a length that is stated or proven may be a late arrival, or the rounding of a weighted window.
  const isBorneOut = shape === 'step' || source === 'policy' || (isProven && source === 'resets');
  if (isBorneOut && shape !== 'strict') return change(window, ms, now, 'strict');
  if (flowMs) return change(window, Math.min(1.25 * ms, flowMs), now, 'strict');

  // Beside resets, a Retry-After that is much longer is a penalty.
  const byRetryMs = source === 'nothing' && retryAt !== undefined ? lengthByRetry(evidence) || 1.5 * ms : 0;
  const heldForMs = Math.min(4 * ms, ageOf(evidence, reading.most + 1));
  const longerMs = Math.max(ms + SECOND, wholeSeconds(Math.max(byRetryMs, heldForMs)));
  window.heldMs = undefined;
  change(window, heldMs > ms ? heldMs : longerMs, now);
}

/** How long a scout is to wait, if the length is in doubt. */
export function scoutMs(window: Window, isDated: boolean): number | undefined {
  const { ms, shape, source, opens, scoutedMs } = window;
  if (shape === 'flow' || source === 'policy' || ms > MAX_SCOUTED_MS) return undefined;
  // Retry-After may have included a penalty of any length.
  let waitMs = source === 'nothing' ? wholeSeconds((scoutedMs + ms - SECOND) / 2) : 0;
  // A weighted window's time until full is one to two windows, and looks like a reset on the clock.
  if (source === 'resets' && !isDated && (opens === 'on the clock' || ms <= 6 * SECOND)) waitMs = 0.6 * ms;
  // A reset cannot say less than a second, which may hide a quick bucket.
  if (ms === SECOND) waitMs = ms / 6;
  return waitMs > scoutedMs && waitMs < (1 - PRECISION) * ms ? waitMs : undefined;
}

/** Takes in the report of a scout, which would have found a supply of `expected` had nothing come back early. */
export function judgeScout(window: Window, evidence: Evidence, waitedMs: number, expected: number): void {
  const { reading, now } = evidence;
  const { ms, source, full } = window;
  const flowMs = lengthByFlow(window, evidence);
  const isFlow = flowMs < 1.5 * ms && !isFull(evidence) && (ms === SECOND || window.opens !== 'on the clock');
  // A new window's own reset has just said how long it is.
  const isRuledOut =
    reading.most <= expected || (isFull(evidence) && source === 'resets') || (ms === SECOND && !isFlow);
  if (reading.sentAt < window.since) return;
  if (isRuledOut) {
    window.scoutedMs = waitedMs;
  } else if (reading.least > Math.max(expected, full.most)) {
    window.heldMs = ms;
    if (isFull(evidence)) window.full = reading;
    if (isFlow) change(window, flowMs, now, 'flow');
    else change(window, source === 'resets' ? wholeSeconds(ms / 2) : waitedMs, now);
  }
}

/** How long before a call we spent the unit whose return makes up this much supply, if the oldest come back first. */
const ageOf = ({ supply, size, reading }: Evidence, amount: number) =>
  reading.sentAt - blockedBy(supply.log, size, amount - supply.spent);

/** Whether some units are back and some are not, with no whole number of seconds between their ages, as a window has. */
function isTrickle({ full, source }: Window, evidence: Evidence): boolean {
  const { least, most, countedAt, sentAt } = evidence.reading;
  if (least <= full.most || isFull(evidence)) return false;
  // With no reset to go by, a window that is too short is lengthened for as long as calls are accepted.
  if (source === 'nothing') return evidence.retryAt !== undefined;
  const backMs = ageOf(evidence, least) + countedAt - sentAt;
  return Math.floor(backMs / SECOND) * SECOND <= ageOf(evidence, most + 1);
}

/** The time that a bucket takes to fill, at most, by what has come back since it was full. */
const lengthByFlow = ({ full }: Window, { size, reading }: Evidence) =>
  reading.least > full.most
    ? (size * (reading.countedAt - full.sentAt)) / (reading.least - full.most)
    : Infinity;

/** The window by which the spending in a refused call's way leaves when the server says, or 0. */
function lengthByRetry(evidence: Evidence): number {
  const { reading, retryAt } = evidence;
  const ms = retryAt ? retryAt - reading.sentAt + ageOf(evidence, reading.most + 1) + LAG_MS : Infinity;
  return ms < Infinity ? Math.floor(ms / SECOND) * SECOND : 0;
}
