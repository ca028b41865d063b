import { amount, check, fail, given, listOf, recordOf, string, whole, type Check } from '../model/checks.js';
import { REQUESTS } from '../model/info.js';
import { PERIODS, type Calendar } from './calendar.js';
import { periodic, periodStrategy, type QuotaStrategy } from './strategies.js';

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

export const checkQuotaLimits = recordOf((value, name) =>
  Array.isArray(value)
    ? value.length
      ? listOf(oneLimit)(value, name)
      : fail(name, 'at least one limit', 'none')
    : oneLimit(value, name),
);

export function resolveQuotas(
  quotaLimits: Record<string, QuotaLimit | QuotaLimit[]>,
  custom: QuotaStrategy[],
): Map<string, Limit[]> {
  const names = [...Object.keys(PERIODS), ...custom.map(({ name }) => name.toLowerCase())];
  const twice = names.find((name, index) => names.indexOf(name) < index);
  if (twice) fail('each name in quotaStrategies', 'unique', twice);

  return new Map(
    Object.entries(quotaLimits).map(([quotaKey, declared]) => {
      const ids: string[] = [];
      const limits = [declared].flat().map((each): Limit => {
        const limit = given(each);
        const { maxCount, unit = REQUESTS } = limit;
        const name = limit.strategy.toLowerCase();
        if (!names.includes(name))
          fail(`quotaLimits["${quotaKey}"].strategy`, `one of ${names.join(', ')}`, limit.strategy);
        const strategy =
          custom.find((each) => each.name.toLowerCase() === name) ??
          periodStrategy(name, (now) => PERIODS[name]!(limit, now));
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
      return [quotaKey, limits];
    }),
  );
}
