// When a budget lets a call go: because enough is left, because enough is due back, or to find out.
import { CONFIRM_MS, MAX_BACKOFF_MS } from '../hold.js';
import type { Call, Rules } from '../state.js';
import { covers, LAG_MS, levelOf, SECOND, type Budget, type Mark } from './budget.js';
import { costOf, isExact, statedCost } from './cost.js';
import { scoutTimes } from './scouts.js';
import { freeAt, SHORT_WINDOW_MS, windowLevel } from './window.js';

/** A budget that is only assumed for a route is tested after this long. */
const ASSUMED_MS = 3 * SECOND;
/** Beside rivals, each of our calls in flight stands for this many of theirs that no report has shown yet. */
const RIVAL_CALLS = 2.5;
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
   * `covered`: enough is left. `window`: enough is due back. `look` and `try`: enough is left, but was kept
   * for a scout. `test`: to find out. `stated`: the same, at the time that the server gave.
   */
  by: 'covered' | 'window' | 'look' | 'try' | 'test' | 'stated';
}

/** The first time at which the call may go, and on what grounds. */
export function releaseOf(
  budget: Budget,
  call: Call,
  context: () => Context,
  rules: Rules,
  now: number,
): Release {
  const { flow, until } = budget;
  const cost = costOf(budget, call, now);
  const level = levelOf(budget, now);
  if (now >= Math.max(until, budget.rivalsUntil) && covers(level - 2 * cost, cost))
    return { at: now, by: 'covered' };

  const { flying, assumed } = context();
  // Whatever else we believe, one absurd header must not shut the budget for good.
  const options: Release[] = [
    { at: Math.max(budget.at, budget.test?.at ?? 0) + rules.maxPauseMs, by: 'stated' },
  ];
  if (assumed)
    options.push({
      at: Math.max(
        budget.at + ASSUMED_MS,
        retestAt(budget, budget.test ? 3 * ASSUMED_MS : 0, MAX_TEST_GAP_MS),
      ),
      by: 'test',
    });

  if (now < until) {
    options.push({ at: until, by: 'stated' });
  } else if (flow) {
    // A measured rate is never exact, and one unit in hand keeps its error from drawing a refusal.
    const reserve = flow.origin && budget.size >= RESERVE_FROM * cost ? cost : 0;
    options.push({
      at: now + Math.max(0, Math.max(cost, 1e-6) + reserve - level) / flow.rate,
      by: 'covered',
    });
    // A measured rate may be far too low.
    if (flow.origin && budget.resetAt !== undefined)
      options.push({
        at:
          Math.max(budget.resetAt + SECOND, budget.sentAt + budget.windowMs) +
          (2 * budget.windowMs) / budget.size,
        by: 'stated',
      });
  } else {
    const exact = isExact(budget, call, now);
    const backlogged =
      call.backlog + flying > level / cost && (call.backlog > 1 || windowLevel(budget, now) <= level);
    const scouts = exact && !assumed && backlogged ? scoutTimes(budget, call, cost, now) : [];
    const unseen = now < budget.rivalsUntil ? flying * RIVAL_CALLS : 0;
    if (covers(level - (scouts.length + unseen) * cost, cost)) return { at: now, by: 'covered' };
    if (unseen && covers(level, cost)) options.push({ at: budget.sentAt + CONFIRM_MS, by: 'covered' });
    else if (covers(level, cost)) options.push(scouts.at(-Math.floor(level / cost))!);
    else
      options.push(
        ...whenEmpty(
          budget,
          call.backlog <= 1 && covers(budget.said, cost),
          flying,
          exact ? freeAt(budget, cost) : Infinity,
          now,
        ),
      );

    // No report has said that so little is left: we have only counted it so.
    // An estimate may be a little high.
    const leastCost = statedCost(budget, call) === undefined ? 0.75 * cost : cost;
    if (covers(budget.said - scouts.length * cost, leastCost))
      options.push({
        at: Math.max(budget.sentAt + (flying ? MAX_BACKOFF_MS : LAG_MS), retestAt(budget, LAG_MS)),
        by: 'test',
      });
  }
  return options.reduce((first, option) => (option.at < first.at ? option : first));
}

/** The grounds on which an empty window lets a call go. `dueAt` is when our own spending leaves it. */
function whenEmpty(budget: Budget, calm: boolean, flying: number, dueAt: number, now: number): Release[] {
  const { resetAt, newest, trial, info } = budget;
  const options: Release[] = [];
  // Until a window has been tried, it does not outrank the server's word.
  options.push({
    at: trial && trial.spent === undefined && !calm ? Math.max(dueAt, resetAt ?? 0) : dueAt,
    by: 'window',
  });

  if (resetAt! > newest.sentAt) {
    // A reset is rounded, so near it the window is the better guide.
    const statedAt =
      resetAt! + (budget.clock && dueAt < Infinity && budget.windowMs <= SHORT_WINDOW_MS ? SECOND : 0);
    const rounded = (!trial || budget.clock) && Math.abs(dueAt - resetAt!) < 2 * SECOND;
    if (!rounded && (newest.sequence === budget.sent || budget.sentAt < resetAt! - 2 * SECOND))
      options.push({ at: statedAt, by: 'stated' });
    else if (!rounded && (!flying || dueAt === Infinity))
      options.push({ at: Math.max(statedAt, retestAt(budget, 0)), by: 'stated' });
  } else if (dueAt === Infinity) {
    options.push({ at: retestAt(budget, CONFIRM_MS), by: 'test' });
  } else if (info.windowSeconds && dueAt - now > 2 * MAX_BACKOFF_MS) {
    // A day's budget that names no reset may come back at any time.
    options.push({ at: retestAt(budget, ASSUMED_MS, MAX_TEST_GAP_MS), by: 'test' });
  }
  return options;
}

/** Tests go one at a time, at growing intervals. */
function retestAt({ test, at }: Budget, leastMs: number, mostMs = MAX_BACKOFF_MS): number {
  if (!test) return at + leastMs;
  return test.at + Math.min(mostMs, Math.max(test.out ? CONFIRM_MS : 0, leastMs, (test.at - test.since) / 2));
}

/** Notes on a call's mark, and on the budget, what the call is to find out. `dueAt` is as it was before the call was spent. */
export function noteRelease(budget: Budget, mark: Mark, { by }: Release, dueAt: number, now: number): void {
  if (by === 'covered' || !mark.cost) return;
  const { trial, scouted, test } = budget;
  const relies = by === 'try' || (by !== 'look' && dueAt <= now);
  if (relies) mark.expected = windowLevel(budget, now);
  const opensTrial = relies && trial !== undefined && trial.spent === undefined;
  if (opensTrial) trial.spent = mark.spent - (by === 'try' ? 0 : mark.cost);
  if (by === 'look') budget.scouted = { count: (scouted?.count ?? 0) + 1, at: now };
  if (by !== 'window' || opensTrial) mark.test = by === 'look' ? by : 'other';
  if (mark.test) budget.test = { at: now, since: by === 'look' ? now : (test?.since ?? now), out: true };
}
