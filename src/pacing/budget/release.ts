// When a budget lets a call go: because enough is left, because enough is due back, or to find out.
import { CONFIRM_MS, MAX_BACKOFF_MS } from '../hold.js';
import { blockedBy } from '../log.js';
import type { CallView } from '../state.js';
import { costOf, covers, isExact, isMute, type Budget, type Release } from './budget.js';
import { LAG_MS, leftOf, SECOND } from './supply.js';
import { dueAt, scoutMs } from './window.js';

/** What the rest of a key's state tells about a call. */
export interface Context {
  /** The calls in flight that draw on the budget. */
  flying: number;
  /** The call's route has not itself reported the budget. */
  isAssumed: boolean;
  maxPauseMs: number;
}

/** A budget that is only assumed for a route is tested after this long. A long one with no reset is tested this often. */
const ASSUMED_MS = 3 * SECOND;
const MAX_TEST_GAP_MS = 300 * SECOND;
/** Beside rivals, each of our calls in flight stands for this many of theirs that no report has shown yet. */
const RIVAL_CALLS = 4;
/** A reset may be this far out, by its rounding and by the clocks. */
const ROUNDING_MS = 2 * SECOND;

/** The first time at which the call may go, and on what grounds. */
export function releaseOf(budget: Budget, call: CallView, contextOf: () => Context, now: number): Release {
  const { supply, resets, costs, test, at } = budget;
  const cost = costOf(budget, call);
  const isAmple = covers(leftOf(supply) - cost, cost);
  if (isAmple && now >= Math.max(resets.until, costs.rivalsUntil)) return { at: now, by: 'covered' };

  const context = contextOf();
  const options: Release[] =
    now < resets.until ? [{ at: resets.until, by: 'stated' }] : optionsOf(budget, call, context, now);
  if (options[0]!.at <= now) return options[0]!;
  const assumedAt = Math.max(at + ASSUMED_MS, retestAt(budget, test ? 3 * ASSUMED_MS : 0, MAX_TEST_GAP_MS));
  if (context.isAssumed) options.push({ at: assumedAt, by: 'test' });
  // Whatever else we believe, one absurd header must not shut the budget for good.
  options.push({ at: Math.max(at, test?.at ?? 0) + context.maxPauseMs, by: 'stated' });
  return options.reduce((first, option) => (option.at < first.at ? option : first));
}

/** Whether a call is the first to rely on something unproven, so that its backlog has to follow gradually. */
export const goesAlone = (budget: Budget, { by }: Release) =>
  by !== 'covered' && by !== 'scout' && !budget.window.isProven && !budget.test?.isOut && !isMute(budget);

function optionsOf(budget: Budget, call: CallView, context: Context, now: number): Release[] {
  const { supply, window, size, costs } = budget;
  const { flying } = context;
  const cost = costOf(budget, call);
  const left = leftOf(supply);
  const isCountable = isExact(budget, call, now);
  let due =
    isCountable || window.shape === 'flow' ? dueAt(window, supply, size, Math.max(cost, 1e-6)) : Infinity;
  // Until a window is proven, it outranks the word that nothing is left only by a rounding.
  const { resetAt = 0 } = budget.resets;
  const isGuess = !window.isProven && window.shape !== 'flow' && !covers(supply.lowest.remaining, cost);
  if (isGuess && due < resetAt - ROUNDING_MS) due = resetAt;

  if (covers(left, cost) || due <= now) {
    const scout = isCountable && !context.isAssumed && scoutOf(budget, call, flying, now);
    if (scout) return [scout];
    const isContested = now < costs.rivalsUntil && !covers(left - flying * RIVAL_CALLS * cost, cost);
    const at = isContested && due > now ? supply.sentAt + CONFIRM_MS : now;
    return [{ at, by: covers(left, cost) ? 'covered' : 'window' }];
  }

  const options: Release[] = [{ at: due, by: 'window' }, ...byReset(budget, due, flying, now)];
  // If no report has said that so little is left, we have only counted or estimated it so, and a call goes to look.
  const leastCost = isCountable || costs.varies ? cost : 0.75 * cost;
  if (window.shape !== 'flow' && covers(supply.lowest.remaining, leastCost)) {
    const lagMs = isCountable ? LAG_MS : 0;
    const heardAt = supply.sentAt + (flying ? MAX_BACKOFF_MS : lagMs);
    options.push({ at: Math.max(heardAt, retestAt(budget, lagMs)), by: 'test' });
  }
  return options;
}

/** The server's word is good for one call. Where it has given none, and the window is no guide, calls test at intervals. */
function byReset(budget: Budget, due: number, flying: number, now: number): Release[] {
  const { supply, window, resets } = budget;
  const { resetAt = 0 } = resets;
  if (window.source === 'rate') return [];
  if (resetAt <= supply.newest.sentAt) {
    if (due === Infinity) return [{ at: retestAt(budget, CONFIRM_MS), by: 'test' }];
    // A day's budget that names no reset may come back at any time.
    const isLong = window.source === 'policy' && due - now > 2 * MAX_BACKOFF_MS;
    return isLong ? [{ at: retestAt(budget, ASSUMED_MS, MAX_TEST_GAP_MS), by: 'test' }] : [];
  }
  // Near a reset, a proven window is the better guide. A weighted one may open with nothing in it.
  if (window.isProven && due < resetAt + ROUNDING_MS) return [];
  if (window.shape === 'strict' && due < resetAt + window.ms / 2) return [];
  if (supply.newest.sentAt === supply.sentAt || supply.sentAt < resetAt - ROUNDING_MS)
    return [{ at: resetAt, by: 'stated' }];
  // What the reset frees may have gone to a call that was sent near it, whose answer will tell.
  return flying && due < Infinity ? [] : [{ at: Math.max(resetAt, retestAt(budget, 0)), by: 'stated' }];
}

/** Under a backlog, a window's last unit may wait to try a shorter one. It is in hand, and so cannot be refused. */
function scoutOf(budget: Budget, call: CallView, flying: number, now: number): Release | undefined {
  const { supply, window, size, resets, test } = budget;
  const cost = costOf(budget, call);
  const waitMs = scoutMs(window, budget.info.dated !== undefined);
  // Once a window has been waited for, the workers of a pool are likely to come back with more.
  const isBacklog = call.backlog + (window.isProven ? flying : 0) > 1;
  if (!waitMs || !isBacklog || size < 4 * cost || (test?.isOut && !window.isProven)) return undefined;
  const at = blockedBy(supply.log, size, 2 * cost) + waitMs;
  const { resetAt = 0 } = resets;
  const isInTime = at > now - LAG_MS && at - now <= call.patienceMs && (resetAt <= now || at <= resetAt);
  return isInTime ? { at, by: 'scout', waitMs } : undefined;
}

/** Tests go one at a time, at growing intervals. */
function retestAt({ test, at }: Budget, leastMs: number, mostMs = MAX_BACKOFF_MS): number {
  if (!test) return at + leastMs;
  return (
    test.at + Math.min(mostMs, Math.max(test.isOut ? CONFIRM_MS : 0, leastMs, (test.at - test.since) / 2))
  );
}
