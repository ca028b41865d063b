// The rules of counting, over the counters of one quota key. Pure: the time is an argument.
import { amount, fail } from '../model/checks.js';
import { add } from '../model/cost.js';
import type { Limit } from './limits.js';
import type { Spend } from './pricing.js';
import type { QuotaCounter } from './strategies.js';

export type Counter = QuotaCounter & { id: string };

/** Something to do to a quota, with an amount for each of its limits. */
export interface Entry extends Spend {
  /** `check` is a charge that is not kept. `adjust` adds or takes away, whatever the limit. */
  kind: 'charge' | 'check' | 'set' | 'adjust';
  /** For the adjustment of a charge: the counters that it left. It applies only while their periods last. */
  charged?: Counter[];
  /** Afterwards: each limit's counter. */
  counters: Counter[];
  /** Afterwards: the limits, by index, that cannot cover their amount. */
  short: number[];
}

/** Carries out an entry, all or nothing, and says whether `counters` changed. They are replaced, never altered. */
export function enter(counters: Counter[], entry: Entry, now: number): boolean {
  const { kind, limits, amounts, charged } = entry;
  const short: number[] = [];
  const after = limits.map((limit, index) => {
    const cost = amounts[index]!;
    const before = (kind !== 'set' && counters.find(({ id }) => id === limit.id)) || blank(limit);
    const counter = copyOf(before);

    if (kind === 'set') {
      // Through the strategy and from a blank counter, so that its own data agrees with the count.
      acquire(limit, counter, Math.max(limit.maxCount, cost), cost, now);
      counter.count = cost;
    } else if (kind === 'adjust') {
      adjust(limit, counter, cost, charged?.[index], now);
    } else {
      if (!acquire(limit, counter, limit.maxCount, cost, now) && cost) short.push(index);
      // A strategy that takes no notice of the cost must not count a mere look.
      if (!cost) counter.count = Math.min(counter.count, before.count);
    }
    return counter;
  });
  entry.counters = after;
  entry.short = short;
  if (kind === 'check' || short.length) return false;

  after.forEach((counter, index) => {
    if (!amounts[index] && kind !== 'set') return;
    const at = counters.findIndex(({ id }) => id === counter.id);
    counters[at < 0 ? counters.length : at] = counter;
  });
  return true;
}

function adjust(
  limit: Limit,
  counter: Counter,
  delta: number,
  charged: Counter | undefined,
  now: number,
): void {
  // Through the strategy first, which may open a new period.
  const { count } = counter;
  acquire(limit, counter, limit.maxCount, 0, now);
  counter.count = Math.min(counter.count, count);
  if (limit.additive) {
    if (!charged || charged.windowKey === counter.windowKey)
      counter.count = Math.max(0, add(counter.count, delta));
  } else if (delta > 0) {
    acquire(limit, counter, Number.MAX_VALUE, delta, now);
  } else if (!charged) {
    // What a strategy keeps for itself we cannot take back; one that keeps only a count can be lowered by hand.
    counter.count = Math.max(0, add(counter.count, delta));
  }
}

const DAY_MS = 86_400_000;

/** Until when counters are to be kept. A strategy's own data may reach far past its next reset. */
export const keepUntil = (counters: Counter[]) =>
  Math.max(
    ...counters.map(({ resetAt = Infinity, data }) => resetAt + (data === undefined ? 1 : 367) * DAY_MS),
  );

const blank = ({ id }: Limit): Counter => ({ id, count: 0, windowKey: '' });

const copyOf = ({ id, count, windowKey, resetAt, data }: Counter): Counter => ({
  id,
  count,
  windowKey,
  resetAt,
  data: data === undefined ? data : (JSON.parse(JSON.stringify(data)) as unknown),
});

/** Runs a strategy, and checks what a user's own has left. */
function acquire(
  { strategy, additive }: Limit,
  counter: Counter,
  maxCount: number,
  cost: number,
  now: number,
): boolean {
  const granted: unknown = strategy.tryAcquire(counter, maxCount, { now, cost });
  if (typeof granted !== 'boolean') fail(`the result of strategy "${strategy.name}"`, 'a boolean', granted);
  if (!additive) amount(counter.count, `the count of strategy "${strategy.name}"`);
  counter.resetAt &&= Number(counter.resetAt);
  return granted;
}
