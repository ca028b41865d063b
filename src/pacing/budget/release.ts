// When a budget lets a call go: because enough is left, because enough is due back, or to find out.
import { CONFIRM_MS, MAX_BACKOFF_MS } from '../hold.js';
import { blockedBy } from '../log.js';
import type { CallView, Rules } from '../state.js';
import { covers, LAG_MS, levelOf, SECOND, type Budget } from './budget.js';
import { costOf, isExact, leastCostOf } from './cost.js';
import { SHORT_WINDOW_MS } from './resets.js';
import { MAX_SCOUTS, scoutsOf } from './scouts.js';
import { hasHeld, hasSlipped } from './search.js';
import { freeAt, windowLevel } from './window.js';

/** A budget that is only assumed for a route is tested after this long. */
const ASSUMED_MS = 3 * SECOND;
/** Beside rivals, each of our calls in flight stands for this many of theirs that no report has shown yet. */
const RIVAL_CALLS = 4;
/** A measured flow of this many calls or more keeps one in hand. */
const RESERVE_FROM = 20;
/** A long window with no reset is tested at least this often. */
const MAX_TEST_GAP_MS = 300 * SECOND;

/** What the rest of a key's state tells about a call. */
export interface Context {
  /** The calls in flight that draw on the budget. */
  flying: number;
  /** The call's route has not itself reported the budget. */
  assumed: boolean;
}

export interface Release {
  at: number;
  /**
   * `covered`: enough is left. `window`: enough is due back. `scout`: enough is left, but was kept
   * back. `test`: to find out. `stated`: the same, at the time that the server gave.
   */
  by: 'covered' | 'window' | 'scout' | 'test' | 'stated';
  /** The window that a scout tries. */
  triesMs?: number;
}

/** The first time at which the call may go, and on what grounds. */
export function releaseOf(
  budget: Budget,
  call: CallView,
  context: () => Context,
  rules: Rules,
  now: number,
): Release {
  const cost = costOf(budget, call, now);
  const ample = covers(levelOf(budget, now) - MAX_SCOUTS * cost, cost);
  if (ample && now >= Math.max(budget.until, budget.rivalsUntil)) return { at: now, by: 'covered' };

  const known = context();
  const options: Release[] =
    now < budget.until
      ? [{ at: budget.until, by: 'stated' }]
      : budget.flow
        ? ofFlow(budget, cost, now)
        : ofWindow(budget, call, cost, known, now);
  if (known.assumed) {
    const testAt = retestAt(budget, budget.test ? 3 * ASSUMED_MS : 0, MAX_TEST_GAP_MS);
    options.push({ at: Math.max(budget.at + ASSUMED_MS, testAt), by: 'test' });
  }
  // Whatever else we believe, one absurd header must not shut the budget for good.
  options.push({ at: Math.max(budget.at, budget.test?.at ?? 0) + rules.maxPauseMs, by: 'stated' });
  const covered = options.find(({ at, by }) => by === 'covered' && at <= now);
  return covered ?? options.reduce((first, option) => (option.at < first.at ? option : first));
}

function ofFlow(budget: Budget, cost: number, now: number): Release[] {
  const { flow, size, log, resetAt, sentAt, windowMs } = budget;
  const { rate, origin } = flow!;
  // A measured rate is never exact, and one unit in hand keeps its error from drawing a refusal.
  const needed = Math.max(cost, 1e-6) + (origin && size >= RESERVE_FROM * cost ? cost : 0);
  const refilledAt = now + Math.max(0, needed - levelOf(budget, now)) / rate;
  // Calls that are still on their way may all arrive at once, so together they must fit in the bucket.
  const refilled: Release = { at: Math.max(refilledAt, blockedBy(log, size, cost)), by: 'covered' };
  if (!origin || resetAt === undefined || budget.newest.sequence < budget.sent) return [refilled];
  // It may also be far too low, so a call goes to see once the last call's reset has passed and two units are due.
  return [
    refilled,
    { at: Math.max(resetAt + SECOND, sentAt + windowMs) + (2 * windowMs) / size, by: 'stated' },
  ];
}

function ofWindow(
  budget: Budget,
  call: CallView,
  cost: number,
  { flying, assumed }: Context,
  now: number,
): Release[] {
  const { left, said, sentAt } = budget;
  const exact = isExact(budget, call, now);
  // The workers of a pool may each come back with another call.
  const backlogged =
    call.backlog + flying > left / cost && (call.backlog > 1 || windowLevel(budget, now) <= left);
  const scouts = exact && !assumed && backlogged ? scoutsOf(budget, call, cost, now) : [];
  const rivalCalls = now < budget.rivalsUntil ? flying * RIVAL_CALLS : 0;
  if (covers(left - (scouts.length + rivalCalls) * cost, cost)) return [{ at: now, by: 'covered' }];

  const options: Release[] = [];
  if (!covers(left, cost)) options.push(...ofEmptyWindow(budget, call, cost, flying, now));
  else if (rivalCalls) options.push({ at: sentAt + CONFIRM_MS, by: 'covered' });
  else options.push({ ...scouts.at(-Math.floor(left / cost))!, by: 'scout' });

  // If no report has said that so little is left, we have only counted or estimated it so, and a call goes to look.
  if (covers(said - scouts.length * cost, leastCostOf(budget, call, cost))) {
    // Our own count may be ahead of the reports, so they get time to catch up. An estimate only goes stale.
    const lagMs = exact ? LAG_MS : 0;
    options.push({
      at: Math.max(sentAt + (flying ? MAX_BACKOFF_MS : lagMs), retestAt(budget, lagMs)),
      by: 'test',
    });
  }
  return options;
}

function ofEmptyWindow(budget: Budget, call: CallView, cost: number, flying: number, now: number): Release[] {
  const { resetAt, newest, search, info, clock, windowMs, said, size } = budget;
  // When our own spending leaves the window far enough for the call, if our count is the whole of it.
  const dueAt = isExact(budget, call, now) ? freeAt(budget, cost) : Infinity;
  const held = hasHeld(budget);
  // Until a window has been tried it does not outrank the server's word, unless the reports show room.
  const showsRoom = covers(said, cost) && (call.backlog <= 1 || newest.remaining >= size / 2);
  const defers = !held && (!search.open || now < search.scoutDueAt!) && !showsRoom;
  const due: Release = { at: defers ? Math.max(dueAt, resetAt ?? 0) : dueAt, by: 'window' };

  if (!(resetAt! > newest.sentAt)) {
    if (dueAt === Infinity) return [{ at: retestAt(budget, CONFIRM_MS), by: 'test' }];
    // A day's budget that names no reset may come back at any time.
    const isLong = info.windowSeconds && dueAt - now > 2 * MAX_BACKOFF_MS;
    return isLong ? [due, { at: retestAt(budget, ASSUMED_MS, MAX_TEST_GAP_MS), by: 'test' }] : [due];
  }

  // A reset is rounded, so near it the window is the better guide.
  if ((held || clock) && Math.abs(dueAt - resetAt!) < 2 * SECOND) return [due];
  // A weighted window may open with nothing in it.
  if (hasSlipped(budget) && dueAt < resetAt! + windowMs / 2) return [due];
  const statedAt = resetAt! + (clock && dueAt < Infinity && windowMs <= SHORT_WINDOW_MS ? SECOND : 0);
  // What a reset frees may have gone to a call that was sent near it, whose answer will tell.
  const untouched = newest.sequence === budget.sent || budget.sentAt < resetAt! - 2 * SECOND;
  if (untouched) return [due, { at: statedAt, by: 'stated' }];
  return flying && dueAt < Infinity
    ? [due]
    : [due, { at: Math.max(statedAt, retestAt(budget, 0)), by: 'stated' }];
}

/** Tests go one at a time, at growing intervals. */
function retestAt({ test, at }: Budget, leastMs: number, mostMs = MAX_BACKOFF_MS): number {
  if (!test) return at + leastMs;
  return test.at + Math.min(mostMs, Math.max(test.out ? CONFIRM_MS : 0, leastMs, (test.at - test.since) / 2));
}
