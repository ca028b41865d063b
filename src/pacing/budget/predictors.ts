// When units come back, by our own spending alone, so that no answer has to be waited for. There is one
// predictor for each way in which servers count. All allow `size` units in each window.
import { blockedBy, type Log } from '../log.js';
import type { Supply } from './supply.js';

/** By when there is `cost` more than we have spent. */
type Predictor = (supply: Supply, size: number, windowMs: number, cost: number) => number;

/** Fixed windows and sliding logs: a unit is back one window after it was spent. */
const step: Predictor = ({ log }, size, windowMs, cost) => blockedBy(log, size, cost) + windowMs;

/**
 * Weighted windows, in which the window before still counts for a falling share. No server is less generous, so this
 * is safe for all. It only spreads the calls out. `slack` is 1 if the server rounds that share down.
 */
const weighted =
  (slack: number): Predictor =>
  (supply, size, windowMs, cost) => {
    let dueAt = step(supply, size, windowMs, cost);
    // We do not know where the server's windows begin. The worst places are just before a call, and one window after.
    for (const shift of [0, windowMs]) {
      const [fromStart, fromEnd] = [spentFrom(supply.log), spentFrom(supply.log)];
      for (const [time] of supply.log.entries) {
        const since = fromEnd(time + shift);
        const before = fromStart(time - (windowMs - shift)) - since;
        const room = Math.floor(size - since - cost) + slack;
        if (before && before >= room && size - since >= cost)
          dueAt = Math.max(dueAt, time + shift + windowMs * (1 - room / before) + 1);
      }
    }
    return dueAt;
  };

/** Token buckets: units flow back evenly from the newest report on, but a bucket that is full spills. */
const flow: Predictor = ({ log, spent, proven, newest }, size, windowMs, cost) => {
  const unitMs = windowMs / size;
  let dueAt = newest.countedAt + (spent + cost - Math.max(proven, newest.least)) * unitMs;
  let owed = cost - size;
  for (let index = log.entries.length - 1; index >= 0 && log.entries[index]![0] > newest.sentAt; index--) {
    const [at, amount] = log.entries[index]!;
    owed += amount;
    if (owed > 0) dueAt = Math.max(dueAt, at + owed * unitMs);
  }
  return dueAt;
};

export const PREDICTORS = { step, weighted: weighted(1), strict: weighted(0), flow };
export type Shape = keyof typeof PREDICTORS;

/** A function that gives what was spent from a time on. The times must not fall. */
function spentFrom({ entries, used }: Log) {
  let index = 0;
  return (time: number) => {
    while (entries[index] && entries[index]![0] < time) used -= entries[index++]![1];
    return used;
  };
}
