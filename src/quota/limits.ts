import QuickLRU from 'quick-lru';
import { amount, check, fail, given, listOf, recordOf, string, whole, type Check } from '../model/checks.js';
import { REQUESTS } from '../model/info.js';
import { PERIODS, type Calendar } from './calendar.js';
import { periodic, periodStrategy, type Period, type QuotaStrategy } from './strategies.js';

/** One limit of a call quota. */
export interface QuotaLimit extends Calendar {
  /** `'daily'`, `'weekly'`, `'monthly'`, `'lifetime'` or the name of one of `quotaStrategies`, in any letter case. */
  strategy: string;
  /** The most that may be spent in a period. */
  maxCount: number;
  /** What is counted; other units than the default, `'requests'`, are read from each call's `quotaCost`. */
  unit?: string;
  /** Whether a call over the limit is rejected, the default, or waits for the reset. */
  whenExhausted?: 'reject' | 'wait';
}

/** A `QuotaLimit`, ready for use. */
export interface Limit {
  /** Names its counter in the store. It leaves out the size and the calendar, so that changing them loses no count. */
  id: string;
  strategy: QuotaStrategy;
  /** Within a period the strategy does nothing but add, so its charges can be refunded, and made in any order. */
  additive: boolean;
  maxCount: number;
  unit: string;
  waits: boolean;
}

const limitFields: Record<keyof QuotaLimit, Check> = {
  strategy: string,
  maxCount: amount,
  unit: string,
  resetHour: whole(0, 23),
  weekStartsOn: whole(0, 6),
  resetDay: whole(1, 31),
  whenExhausted: (value, name) =>
    value === 'reject' || value === 'wait' || fail(name, '"reject" or "wait"', value),
  timeZone(value, name) {
    try {
      new Intl.DateTimeFormat('en', { timeZone: value as string });
    } catch {
      fail(name, 'an IANA time zone, such as "Europe/Paris"', value, RangeError);
    }
  },
};

const oneLimit: Check = (value, name) => check(name, value, limitFields, ['strategy', 'maxCount']);

const oneQuota: Check = (value, name) => {
  if (!Array.isArray(value)) return oneLimit(value, name);
  if (!value.length) fail(name, 'at least one limit', 'none');
  listOf(oneLimit)(value, name);
};

export const checkQuotaLimits: Check = (value, name) =>
  typeof value === 'function' || recordOf(oneQuota)(value, name);

type Quota = QuotaLimit | QuotaLimit[];
export type QuotaLimits = Record<string, Quota> | ((quotaKey: string) => Quota | undefined);

/** Gives the limits of a quota key, and throws if it has none. */
export function resolveQuotas(
  quotaLimits: QuotaLimits,
  custom: QuotaStrategy[],
): (quotaKey: string) => Limit[] {
  const names = [...Object.keys(PERIODS), ...custom.map(({ name }) => name.toLowerCase())];
  const twice = names.find((name, index) => names.indexOf(name) < index);
  if (twice) fail('each name in quotaStrategies', 'unique', twice);

  // Tenants on one plan share its limits, which are checked once.
  const plans = new QuickLRU<string, Limit[]>({ maxSize: 1000 });
  function resolve(quota: Quota, name: string): Limit[] {
    const text = JSON.stringify(quota);
    if (!plans.has(text)) {
      oneQuota(quota, name);
      plans.set(text, limitsOf(quota, name, names, custom));
    }
    return plans.get(text)!;
  }

  if (typeof quotaLimits === 'function') {
    return (quotaKey) =>
      resolve(
        quotaLimits(quotaKey) ?? fail('quotaKey', 'one that quotaLimits() has limits for', quotaKey),
        `quotaLimits("${quotaKey}")`,
      );
  }
  const known = new Map(
    Object.entries(quotaLimits).map(([quotaKey, quota]) => [
      quotaKey,
      resolve(quota, `quotaLimits["${quotaKey}"]`),
    ]),
  );
  return (quotaKey) =>
    known.get(quotaKey) ??
    fail('quotaKey', `a key of quotaLimits (${[...known.keys()].slice(0, 20).join(', ')})`, quotaKey);
}

function limitsOf(quota: Quota, label: string, names: string[], custom: QuotaStrategy[]): Limit[] {
  const ids: string[] = [];
  return [quota].flat().map((each) => {
    const limit = given(each);
    const { maxCount, unit = REQUESTS } = limit;
    const name = limit.strategy.toLowerCase();
    if (!names.includes(name)) fail(`${label}.strategy`, `one of ${names.join(', ')}`, limit.strategy);
    const strategy =
      custom.find((each) => each.name.toLowerCase() === name) ??
      periodStrategy(name, calendarOf(name, limit));
    let id = `${name}:${unit}`;
    while (ids.includes(id)) id += '+';
    ids.push(id);
    return {
      id,
      strategy,
      additive: periodic.has(strategy),
      maxCount,
      unit,
      waits: limit.whenExhausted === 'wait',
    };
  });
}

/** Every new tenant asks for the present period, and working it out in a time zone is slow. */
function calendarOf(name: string, calendar: Calendar): (now: number) => Period {
  let last: { from: number; period: Period } | undefined;
  return (now) => {
    if (!last || now < last.from || now >= Number(last.period.resetAt))
      last = { from: now, period: PERIODS[name]!(calendar, now) };
    return last.period;
  };
}
