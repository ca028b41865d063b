import { add } from '../model/cost.js';
import { QuotaExceededError } from '../model/errors.js';
import { tightest } from '../model/info.js';
import type { Entry } from './ledger.js';

/** How one limit of a call quota stands. */
export interface LimitUsage {
  /** The name of its strategy. */
  strategy: string;
  /** What it counts. */
  unit: string;
  /** What is spent in this period. */
  used: number;
  /** What a period allows. */
  maxCount: number;
  /** What is left; never below 0. */
  remaining: number;
  /** When it resets, if it ever does. */
  resetAt?: Date;
}

/** How a call quota stands: its tightest limit, and each of them in `limits`. */
export interface QuotaUsage extends LimitUsage {
  /** Every limit, in the order declared. */
  limits: LimitUsage[];
}

export function limitUsage({ limits, counters }: Entry, index: number): LimitUsage {
  const { strategy, unit, maxCount } = limits[index]!;
  const { count, resetAt } = counters[index]!;
  return {
    strategy: strategy.name,
    unit,
    used: count,
    maxCount,
    remaining: Math.max(0, add(maxCount, -count)),
    resetAt: resetAt ? new Date(resetAt) : undefined,
  };
}

export function usageOf(entries: Entry[]): QuotaUsage {
  const limits = entries.flatMap((entry) => entry.limits.map((_, index) => limitUsage(entry, index)));
  const { strategy, unit, used, maxCount, remaining, resetAt } = tightest(limits, (limit) => limit.maxCount)!;
  return { strategy, unit, used, maxCount, remaining, resetAt, limits };
}

/** Whether another entry like this one would be denied. */
export const isEmptied = ({ limits, counters, amounts }: Entry) =>
  limits.some(
    ({ maxCount }, index) => amounts[index]! > 0 && counters[index]!.count + amounts[index]! > maxCount,
  );

/** How many calls a quota would bear if each cost what this one did. `open` others have been charged what it reserved. */
export function roomAfter(
  { amounts: reserved }: Entry,
  { limits, amounts, counters }: Entry,
  open: number,
): number {
  const rooms = limits.map(({ maxCount }, index) => {
    const left = maxCount - counters[index]!.count + (open - 1) * reserved[index]!;
    return amounts[index]! > reserved[index]! ? Math.floor(left / amounts[index]!) + 1 : Infinity;
  });
  return Math.max(1, Math.min(...rooms));
}

/** The error for a denied entry. It names the limit that stays shut the longest. */
export function exceeded(entry: Entry): QuotaExceededError {
  const resetOf = (index: number) => entry.counters[index]!.resetAt ?? Infinity;
  return new QuotaExceededError({
    quotaKey: entry.quotaKey,
    ...limitUsage(
      entry,
      entry.short.reduce((a, b) => (resetOf(b) > resetOf(a) ? b : a)),
    ),
  });
}

/** When to try a denied entry again, if each limit that denied it has calls wait, and can ever cover it. */
export function retryTime({ limits, amounts, counters, short }: Entry): number | undefined {
  const resets = short.map(
    (index) =>
      (limits[index]!.waits && amounts[index]! <= limits[index]!.maxCount && counters[index]!.resetAt) || NaN,
  );
  // A reset that is already past must not make a hot loop.
  return (
    Math.max(...resets.map((resetAt) => (resetAt <= Date.now() ? Date.now() + 100 : resetAt))) || undefined
  );
}
