// What a call takes from each limit of its quotas.
import { amount, fail, listOf, number, recordOf, string, type Check } from '../model/checks.js';
import { amountOf, type Amounts } from '../model/cost.js';
import { REQUESTS } from '../model/info.js';
import type { Limit } from './limits.js';

/** A number for every limit, or amounts by unit. */
export type Cost = number | Amounts;

/** What is taken from each limit of one quota. */
export interface Spend {
  quotaKey: string;
  limits: Limit[];
  amounts: number[];
}

const numberOrRecord =
  (each: Check): Check =>
  (cost, name) =>
    (typeof cost === 'object' ? recordOf(each) : each)(cost, name);

export const checkCost = numberOrRecord(amount);
export const checkDelta = numberOrRecord(number('a finite number', Number.isFinite));

export function checkQuotaKey(value: unknown, name: string): void {
  if (!Array.isArray(value)) return string(value, name);
  // An empty list is a mistake, and must not mean unlimited.
  if (!value.length) fail(name, 'at least one key', 'none');
  listOf(string)(value, name);
}

/** The amount for a limit, or `undefined` if the cost has none in its unit. `calls` count as requests. */
export const amountFor = ({ unit }: Limit, cost: Cost | undefined, calls: number) =>
  typeof cost === 'number'
    ? cost
    : calls || Object.hasOwn(cost ?? {}, unit)
      ? amountOf({ count: calls, amounts: cost }, unit)
      : undefined;

/** A refused attempt counts as one request at most, and as nothing else. */
export const refusedAmount = ({ unit }: Limit, charged: number) =>
  unit === REQUESTS ? Math.min(1, charged) : 0;

/** The largest share that it takes of any of its limits. */
export const shareOf = ({ limits, amounts }: Spend) =>
  Math.max(...limits.map(({ maxCount }, index) => amounts[index]! / (maxCount || 1)));

/** Prices one call under each of its quotas. */
export function price(
  quotas: { quotaKey: string; limits: Limit[] }[],
  cost: Cost | undefined,
  calls = 1,
): Spend[] {
  // A call that would count against nothing is a mistake, and must not mean unlimited.
  if (quotas.every(({ limits }) => limits.every((limit) => amountFor(limit, cost, calls) === undefined))) {
    const [{ quotaKey, limits }] = quotas as [Spend];
    fail(
      `${calls ? 'quotaCost' : 'the amount'} for quota "${quotaKey}"`,
      `a number or { ${limits[0]!.unit}: n }`,
      cost,
    );
  }
  return quotas.map(({ quotaKey, limits }) => ({
    quotaKey,
    limits,
    amounts: limits.map((limit) => amountFor(limit, cost, calls) ?? 0),
  }));
}

/** The limits that `setQuotaUsage` names, with their new counts. */
export function select(quotaKey: string, all: Limit[], used: Cost, strategy?: string): Spend {
  const limits = all.filter(
    (limit) =>
      amountFor(limit, used, 0) !== undefined &&
      (!strategy || strategy.toLowerCase() === limit.strategy.name.toLowerCase()),
  );
  if (!limits.length)
    fail(
      'the unit and strategy in setQuotaUsage()',
      `those of a limit of "${quotaKey}"`,
      strategy ?? Object.keys(used).join(),
    );
  return { quotaKey, limits, amounts: limits.map((limit) => amountFor(limit, used, 0)!) };
}
