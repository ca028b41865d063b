import { add } from '../model/cost.js';

/** The count of one limit, as a strategy keeps it. */
export interface QuotaCounter {
  /** What is spent. It starts at 0. */
  count: number;
  /** Names the period that `count` belongs to. It starts empty. */
  windowKey: string;
  /** When more is next available, in epoch milliseconds. A counter without it is stored for good. */
  resetAt?: number;
  /** Anything else that the strategy needs, as JSON. */
  data?: unknown;
}

/** A rule for counting a quota. It runs unchanged on every store. */
export interface QuotaStrategy {
  /** What a limit's `strategy` calls it, in any letter case. */
  name: string;
  /**
   * Takes `cost` from the counter if that keeps it within `maxCount`, and says whether it did. A change
   * to `counter` is kept only if it returns true. It may be run more than once for a call, and with a
   * cost of 0 to read the count, so it has to be synchronous and free of other effects.
   * `now` is epoch milliseconds.
   */
  tryAcquire(counter: QuotaCounter, maxCount: number, context: { now: number; cost: number }): boolean;
}

/** The period that a time falls in. */
export interface Period {
  /** The same throughout the period, and different in the next. */
  key: string;
  /** Its end, in epoch milliseconds. */
  resetAt?: number | Date;
}

/** The strategies that `periodStrategy` has made. */
export const periodic = new WeakSet<QuotaStrategy>();

/**
 * Makes a strategy that counts from zero in each period of a calendar rule.
 *
 * @example
 * const hourly = periodStrategy('hourly', (now) => {
 *   const hour = Math.floor(now / 3_600_000);
 *   return { key: String(hour), resetAt: (hour + 1) * 3_600_000 };
 * });
 */
export function periodStrategy(name: string, periodAt: (now: number) => Period): QuotaStrategy {
  const strategy: QuotaStrategy = {
    name,
    tryAcquire(counter, maxCount, { now, cost }) {
      // A period stands until its own end, so a clock that steps back reopens nothing.
      if (now >= (counter.resetAt ?? now)) {
        const { key, resetAt } = periodAt(now);
        if (String(key) !== counter.windowKey) counter.count = 0;
        counter.windowKey = String(key);
        counter.resetAt = resetAt && Number(resetAt);
      }
      const count = add(counter.count, cost);
      if (count <= maxCount) counter.count = count;
      return count <= maxCount;
    },
  };
  periodic.add(strategy);
  return strategy;
}
