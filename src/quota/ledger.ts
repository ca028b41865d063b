// The rules of counting, over the counters of one quota key. Pure: the time is an argument.
import { amount, fail } from '../checks.js';
import { add } from '../cost.js';
import type { Limit } from './limits.js';
import { additive, type QuotaCounter } from './strategies.js';

export type Counter = QuotaCounter & { id: string };

/** Something to do to a quota, with an amount for each of its limits. */
export interface Entry {
  /** `check` is a charge that is not kept. */
  kind: 'charge' | 'check' | 'set' | 'refund';
  limits: Limit[];
  amounts: number[];
  /** Afterwards: each limit's counter. A refund starts with those that its charge left. */
  counters: Counter[];
  /** Afterwards: the limits, by index, that cannot cover their amount. */
  short: number[];
}

/** Carries out an entry, all or nothing, and says whether `counters` changed. They are replaced, never altered. */
export function enter(counters: Counter[], entry: Entry, charged: Counter[], now: number): boolean {
  const { kind, limits, amounts } = entry;
  const stored = limits.map(
    ({ id }) => counters.find((counter) => counter.id === id) ?? { id, count: 0, windowKey: '' },
  );
  entry.short = [];
  entry.counters = limits.map((limit, index) => {
    const before = stored[index]!;
    const cost = amounts[index]!;
    if (kind === 'set') {
      // From a blank counter, so that a strategy's own data agrees with the count.
      return {
        ...acquire(
          limit,
          { id: limit.id, count: 0, windowKey: '' },
          Math.max(limit.maxCount, cost),
          cost,
          now,
        )[0],
        count: cost,
      };
    }
    if (kind === 'refund') {
      const owed = additive.has(limit.strategy) && before.windowKey === charged[index]?.windowKey;
      return owed ? { ...before, count: Math.max(0, add(before.count, -cost)) } : before;
    }
    const [after, granted] = acquire(limit, before, limit.maxCount, cost, now);
    if (!granted && cost) entry.short.push(index);
    // A strategy that takes no notice of the cost must not count a mere look.
    return cost ? after : { ...after, count: Math.min(after.count, before.count) };
  });
  if (kind === 'check' || entry.short.length) return false;

  entry.counters.forEach((counter, index) => {
    if (!amounts[index] && kind !== 'set') return;
    const at = counters.indexOf(stored[index]!);
    counters[at < 0 ? counters.length : at] = counter;
  });
  return true;
}

function acquire(
  { strategy }: Limit,
  before: Counter,
  maxCount: number,
  cost: number,
  now: number,
): [Counter, boolean] {
  const { id, count, windowKey, resetAt, data } = before;
  const counter = {
    id,
    count,
    windowKey,
    resetAt,
    data: data === undefined ? data : (JSON.parse(JSON.stringify(data)) as unknown),
  };
  const granted: unknown = strategy.tryAcquire(counter, maxCount, { now, cost });
  if (typeof granted !== 'boolean') fail(`the result of strategy "${strategy.name}"`, 'a boolean', granted);
  if (!additive.has(strategy)) amount(counter.count, `the count of strategy "${strategy.name}"`);
  counter.resetAt &&= Number(counter.resetAt);
  return [counter, granted];
}
