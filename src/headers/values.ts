import { limitInfo } from '../model/info.js';
import type { Report } from '../model/outcome.js';
import { memo } from '../util/memo.js';

/** A century. Longer delays are cut to it, so that each one makes a valid `Date`. */
const MAX_SECONDS = 3.2e9;

const DECIMAL = /^\d+(\.\d+)?$/;
const DURATION = /^(?=.)(?:([\d.]+)d)?(?:([\d.]+)h)?(?:([\d.]+)m)?(?:([\d.]+)s)?(?:([\d.]+)ms)?$/;
const CLOCK = /^(\d+):(\d\d):(\d\d(?:\.\d+)?)$/;

// `Date.parse` finds a date in almost anything, "-1" included.
const DATE = /^(?:[a-z]{3,9},? .{5,18} \d\d:\d\d:\d\d|\d{4}-\d\d-\d\d[t ]\d\d:\d\d)/i;
const ZONE = /(?:z|gmt|utc|[+-]\d\d:?\d\d)$/i;

/** Reads a finite, non-negative number, from a number or from its digits. */
export function readAmount(value: unknown): number | undefined {
  // `Number` alone would read '' and '0x1' too.
  const amount = typeof value === 'string' && DECIMAL.test(value) ? Number(value) : value;
  return typeof amount === 'number' && amount >= 0 && amount < Infinity ? Math.abs(amount) : undefined;
}

/** Reads seconds, or a duration such as `1m30s`, `20ms` or `00:01:30`. */
export function readDuration(value: unknown): number | undefined {
  const parts = typeof value === 'string' && DURATION.exec(value.replace(CLOCK, '$1h$2m$3s'));
  if (!parts) return readAmount(value);
  const part = (index: number) => readAmount(parts[index] ?? 0) ?? NaN;
  return readAmount(part(1) * 86_400 + part(2) * 3600 + part(3) * 60 + part(4) + part(5) / 1000);
}

/** Reads an HTTP or ISO date as epoch milliseconds. One with no zone is in UTC. */
export const readDate = memo((whole) => {
  // JavaScript's own dates end in their zone's name.
  const [text = ''] = whole.split(' (');
  if (!DATE.test(text)) return undefined;
  return readAmount(Date.parse(ZONE.test(text) ? text : text + (/^\d/.test(text) ? 'Z' : ' GMT')));
});

/** A time to come. */
export type Reset = Pick<Report, 'resetSeconds' | 'dated'>;

/**
 * Reads a time to come as seconds from now. A header's name does not fix its format, so size does:
 * 1e12 and up is epoch milliseconds, 1e9 and up is epoch seconds, and less is a delay.
 */
export function readReset(value: unknown, serverNow: () => number): Reset | undefined {
  const amount = readDuration(value);
  if (amount !== undefined && amount < 1e9) return { resetSeconds: amount };
  const time = amount ? amount * (amount < 1e12 ? 1000 : 1) : typeof value === 'string' && readDate(value);
  if (!time) return undefined;
  const now = serverNow();
  const ms = Math.min(time - now, MAX_SECONDS * 1000);
  return { resetSeconds: Math.max(0, ms) / 1000, dated: { reset: (now + ms) / 1000, now: now / 1000 } };
}

/** A report of `remaining`, with a reset that was read apart. */
export function reportOf(known: Partial<Report>, remaining: number, reset: Reset | undefined): Report {
  const report: Report = limitInfo(known, remaining);
  return Object.assign(report, reset);
}
