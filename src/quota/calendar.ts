import { CalendarDateTime, fromAbsolute, getDayOfWeek, type ZonedDateTime } from '@internationalized/date';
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

/** The local time of the `n`th reset that may follow, given today at the hour of the reset. */
type Rule = (today: CalendarDateTime, n: number, calendar: Calendar) => CalendarDateTime;

const byRule =
  (rule: Rule) =>
  (calendar: Calendar, now: number): Period => {
    const { timeZone = 'UTC', resetHour = 0 } = calendar;
    const { year, month, day }: ZonedDateTime = fromAbsolute(now, timeZone);
    const today = new CalendarDateTime(year, month, day, resetHour);
    for (let n = 0; ; n++) {
      const resetAt = rule(today, n, calendar).toDate(timeZone, 'compatible').getTime();
      if (!(resetAt <= now)) return { key: new Date(resetAt).toISOString(), resetAt };
    }
  };

/** The built-in strategies' periods, by name. */
export const PERIODS: Record<string, (calendar: Calendar, now: number) => Period> = {
  daily: byRule((today, n) => today.add({ days: n })),
  weekly: byRule((today, n, { weekStartsOn = 1 }) =>
    today.add({ days: weekStartsOn - getDayOfWeek(today, 'en-US', 'sun') + 7 * n }),
  ),
  monthly: byRule((today, n, { resetDay = 1 }) => today.add({ months: n }).set({ day: resetDay })),
  lifetime: () => ({ key: 'lifetime' }),
};
