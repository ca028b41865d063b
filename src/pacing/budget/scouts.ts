// Under a backlog, a window's last units may be kept back as scouts: they cannot be refused, and each brings a report.
import { blockedBy } from '../log.js';
import type { CallView } from '../state.js';
import { LAG_MS, SECOND, type Budget } from './budget.js';
import { isFresh, type Evidence } from './evidence.js';
import { enterFlow } from './flow.js';
import { windowHeld } from './judging.js';
import { SHORT_WINDOW_MS } from './resets.js';
import { hasHeld, isSlowAndUnsure, lengthen, noteFailure, shorten, shorterWindow } from './search.js';

export const MAX_SCOUTS = 2;
/** A budget of fewer calls than this has none to spare. */
const MIN_CALLS = 4;

export interface Scout {
  at: number;
  /** The window that it tries. One with none looks for a flow. */
  triesMs?: number;
}

/** The scouts that are still to go, in order. */
export function scoutsOf(budget: Budget, call: CallView, cost: number, now: number): Scout[] {
  if (!budget.info.quota || budget.size < MIN_CALLS * cost || budget.left < cost) return [];
  return [look(budget, cost), trial(budget, cost, now)]
    .filter((scout): scout is Scout => scout !== undefined && scout.at - now <= call.patienceMs)
    .sort((a, b) => a.at - b.at);
}

/** Goes once, as soon as a flow would have given three units back, if that is before the reset. */
function look(
  { looked, search, windowMs, size, resetAt = 0, sentAt }: Budget,
  cost: number,
): Scout | undefined {
  const at = sentAt + Math.max(LAG_MS, Math.min(0.4, (3 * cost) / size) * windowMs);
  return looked || search.open || resetAt < at + LAG_MS ? undefined : { at };
}

/** Goes when a window that is in doubt would give its first unit back. */
function trial(budget: Budget, cost: number, now: number): Scout | undefined {
  const { windowMs, timed, clock, log, size, search, answers } = budget;
  // The window is the shorter reading of a dated reset, and nothing has borne it out yet.
  const isGuess =
    clock && timed && windowMs <= SHORT_WINDOW_MS && !search.back && (answers?.meanMs ?? 0) < windowMs;
  const oldestAt = blockedBy(log, size, budget.left + cost);
  // The oldest unit is still counted, so the window is no shorter than its age.
  const ageMs = Math.floor((budget.sentAt - oldestAt) / SECOND) * SECOND;
  const triesMs = hasHeld(budget) ? shorterWindow(budget, ageMs) : isGuess ? windowMs : undefined;
  if (!triesMs || now < search.scoutDueAt!) return undefined;
  const at = oldestAt + triesMs;
  // Nothing is kept back past a reset, however that was rounded.
  const isLate = budget.resetAt! > budget.sentAt && at > budget.resetAt! + SECOND;
  return at > now - LAG_MS && !isLate ? { at, triesMs } : undefined;
}

/** Takes in the report of a scout that was accepted. */
export function judgeScout(budget: Budget, evidence: Evidence, now: number): void {
  const { report, mark, sentAt } = evidence;
  const { search, windowMs, timed, clock } = budget;
  const { triesMs, inHand } = mark.scout!;
  const back = report.remaining - inHand;
  if (triesMs === undefined) return void (back > 0 && judgeLook(budget, evidence, now));
  // With more in hand than was meant, or more spent than the window explains, nothing follows from a low report.
  if (back <= 0 && (report.remaining > MAX_SCOUTS * mark.cost || mark.promise!.level < -mark.cost)) return;

  // A fresh window with an exact reset has just said how long it is.
  if (back <= 0 || (timed && !clock && isFresh(budget, evidence))) {
    noteFailure(budget, triesMs, true);
    if (triesMs === windowMs) lengthen(budget, windowMs + SECOND, now);
  } else if (triesMs === windowMs) {
    search.open = true;
    windowHeld(budget, evidence);
  } else if (triesMs < windowMs && sentAt >= search.since) {
    shorten(budget, triesMs, now);
    search.back = back;
    // All is back, so the next window can try a shorter one still.
    if (!timed && isFresh(budget, evidence))
      [search.heldMs, budget.steps] = [triesMs, !isSlowAndUnsure(budget)];
  }
}

/** Something has come back before the reset. If it is more than the window explains, and not all, the budget flows. */
function judgeLook(budget: Budget, evidence: Evidence, now: number): void {
  const { report, mark, sentAt, resetAt = 0 } = evidence;
  const owed = budget.size - report.remaining;
  // The reset is then the time until the bucket is full.
  if (report.remaining > mark.promise!.stepped + mark.racing && owed > mark.cost + mark.racing)
    enterFlow(budget, evidence, owed / Math.max(SECOND, resetAt - sentAt), now);
}
