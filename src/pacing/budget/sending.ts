// Takes a call off a budget, and notes what its report is to be set against.
import { MAX_BACKOFF_MS } from '../hold.js';
import type { CallView } from '../state.js';
import type { Budget, Mark } from './budget.js';
import { costOf, isExact } from './cost.js';
import type { Release } from './release.js';
import { MAX_SCOUTS } from './scouts.js';
import { hasHeld } from './search.js';
import { spend } from './spending.js';
import { steppedLevel, windowLevel } from './window.js';

export function send(budget: Budget, call: CallView, { by, triesMs }: Release, now: number): Mark {
  const { search, test, flow, said } = budget;
  const mark = spend(budget, costOf(budget, call, now), now, call.slackMs);
  const { cost, left, lagging } = mark;
  if (!cost) return mark;

  const byWindow = !flow && isExact(budget, call, now);
  // Where the reports leave plenty, the window is not relied on, and so is not worked out.
  if (by === 'scout' || (byWindow && left < MAX_SCOUTS * cost))
    mark.promise = { level: windowLevel(budget, now), stepped: steppedLevel(budget, now) };
  // Time in which no call wanted to go says nothing of how fast units come back.
  if (!call.waitedMs && mark.promise && mark.promise.level >= budget.size - cost)
    budget.full = { at: now, spent: mark.spent - cost };
  if (by === 'covered') return mark;

  if (by === 'scout') {
    // Our count leaves out calls that may have raced, and a report may show that they did not.
    const inHand = Math.max(left, Math.min(said - cost, left + lagging));
    mark.scout = { triesMs, inHand };
    if (triesMs) search.scoutDueAt = now + MAX_BACKOFF_MS;
    else budget.looked = true;
  }
  const isFirstToRely = byWindow && left < 0 && by !== 'test' && !(search.open && search.tried);
  if (isFirstToRely) search.open = search.tried = true;
  mark.test = by !== 'window' || isFirstToRely;
  if (mark.test) budget.test = { at: now, since: by === 'scout' ? now : (test?.since ?? now), out: true };
  return mark;
}

/** Whether a call tests something that may well be wrong, so that the backlog has to follow it gradually. */
export function goesAlone(budget: Budget, { test, scout, promise }: Mark): boolean {
  const isLikely = hasHeld(budget) || (budget.timed && budget.newest.remaining >= budget.size / 2);
  return Boolean(test) && !scout && !(promise && isLikely);
}
