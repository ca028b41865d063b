import { TZDateMini } from '@date-fns/tz/date/mini';
import type { Period } from './strategies.js';

/** When a built-in period ends. */
export interface Calendar {
  /** An IANA name, such as `'America/Los_Angeles'`. Default `'UTC'`. */
  timeZone?: string;
  /** The local hour of the reset, 0 to 23. Default 0. */
  resetHour?: number;
  /** For `weekly`: 0 is Sunday, 6 is Saturday. Default 1, Monday. */
  weekStartsOn?: number;
  /** For `monthly`: the day of the month, 1 to 31. A shorter month resets on its last day. Default 1. */
  resetDay?: number;
}

/** The month and day of the `n`th reset from a local date on; either may overflow, as `Date` allows. */
type Rule = (today: Date, n: number, calendar: Calendar) => [month: number, day: number];

const byRule =
  (rule: Rule) =>
  (calendar: Calendar, now: number): Period => {
    const { timeZone = 'UTC', resetHour = 0 } = calendar;
    const today = new TZDateMini(now, timeZone);
    for (let n = 0; ; n++) {
      const [month, day] = rule(today, n, calendar);
      const resetAt = new TZDateMini(today.getFullYear(), month, day, resetHour, timeZone).getTime();
      if (!(resetAt <= now)) return { key: new Date(resetAt).toISOString(), resetAt };
    }
  };

/** The built-in strategies' periods, by name. */
export const PERIODS: Record<string, (calendar: Calendar, now: number) => Period> = {
  daily: byRule((today, n) => [today.getMonth(), today.getDate() + n]),
  weekly: byRule((today, n, { weekStartsOn = 1 }) => [
    today.getMonth(),
    today.getDate() - today.getDay() + weekStartsOn + 7 * n,
  ]),
  monthly: byRule((today, n, { resetDay = 1 }) => {
    const month = today.getMonth() + n;
    return [month, Math.min(resetDay, new Date(Date.UTC(today.getFullYear(), month + 1, 0)).getUTCDate())];
  }),
  lifetime: () => ({ key: 'lifetime' }),
};
