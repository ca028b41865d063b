// What a window promises, from our own spending alone, so that no answer has to be waited for.
// At first it promises only what every way of counting gives. The least generous is the weighted window, in
// which the window before still counts for a falling share. One that `steps` gives each unit back a window later.
// Either lets a whole budget go in each window, so the cautious one only spreads the calls out.
import { blockedBy, spentAfter, type Log } from '../log.js';
import type { Budget } from './budget.js';
import { hasSlipped } from './search.js';

/** What is left if each unit comes back one window after it was spent. */
export const steppedLevel = ({ size, log, windowMs }: Budget, now: number) =>
  size - spentAfter(log, now - windowMs);

/** The least that is left. */
export function windowLevel(budget: Budget, now: number): number {
  let level = steppedLevel(budget, now);
  const slipped = hasSlipped(budget);
  if (budget.steps && !slipped) return level;
  for (const { at, before, since } of boundaries(budget)) {
    const share = 1 - (now - at) / budget.windowMs;
    if (at <= now && share > 0)
      level = Math.min(level, budget.size - since - (slipped ? Math.ceil : Math.floor)(before * share));
  }
  return level;
}

/** When `cost` is sure to be left. */
export function freeAt(budget: Budget, cost: number): number {
  const { size, log, windowMs, steps } = budget;
  let time = blockedBy(log, size, cost) + windowMs;
  const slipped = hasSlipped(budget);
  if (steps && !slipped) return time;
  for (const { at, before, since } of boundaries(budget)) {
    // Until the window has slipped, the share is taken to be rounded down, which leaves room for one unit more.
    const room = Math.floor(size - since - cost) + (slipped ? 0 : 1);
    if (before && before >= room && size - since >= cost)
      time = Math.max(time, at + windowMs * (1 - room / before) + 1);
  }
  return time;
}

/**
 * We do not know where the server's windows begin. The worst places are just before an entry of the log, and
 * one window after that. This gives each, with what was spent in the window `before` it and `since`.
 */
function* boundaries({ log, windowMs }: Budget) {
  for (const shift of [0, windowMs]) {
    const [fromStart, fromEnd] = [cursor(log), cursor(log)];
    for (const [time] of log.entries) {
      const since = fromEnd(time + shift);
      yield { at: time + shift, before: fromStart(time + shift - windowMs) - since, since };
    }
  }
}

/** A function that gives what was spent from a time on. The times must not fall. */
function cursor({ entries, used }: Log) {
  let index = 0;
  return (time: number) => {
    while (entries[index] && entries[index]![0] < time) used -= entries[index++]![1];
    return used;
  };
}
