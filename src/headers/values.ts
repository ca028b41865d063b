import { memo } from '../util/memo.js';

/** A century. Longer delays are cut to it, so that each one makes a valid `Date`. */
const MAX_SECONDS = 3.2e9;

const DECIMAL = /^\d+(\.\d+)?$/;
const DURATION = /^(?=.)(?:([\d.]+)d)?(?:([\d.]+)h)?(?:([\d.]+)m)?(?:([\d.]+)s)?(?:([\d.]+)ms)?$/;

// `Date.parse` finds a date in almost anything, "-1" included.
const DATE = /^(?:[a-z]{3,9},? .{5,18} \d\d:\d\d:\d\d|\d{4}-\d\d-\d\d[t ]\d\d:\d\d)/i;
const ZONE = /(?:z|gmt|utc|[+-]\d\d:?\d\d)$/i;

/** Reads a finite, non-negative number, from a number or from its digits. */
export function readAmount(value: unknown): number | undefined {
  // `Number` alone would read '' and '0x1' too.
  const amount = typeof value === 'string' && DECIMAL.test(value) ? Number(value) : value;
  return typeof amount === 'number' && amount >= 0 && amount < Infinity ? Math.abs(amount) : undefined;
}

/** Reads seconds, or a duration such as `1m30s` or `20ms`. */
export function readDuration(value: unknown): number | undefined {
  const parts = typeof value === 'string' && DURATION.exec(value);
  if (!parts) return readAmount(value);
  const part = (index: number) => readAmount(parts[index] ?? 0) ?? NaN;
  return readAmount(part(1) * 86_400 + part(2) * 3600 + part(3) * 60 + part(4) + part(5) / 1000);
}

/** Reads an HTTP or ISO date as epoch milliseconds. One with no zone is in UTC. */
export const readDate = memo((text) =>
  DATE.test(text)
    ? readAmount(Date.parse(ZONE.test(text) ? text : text + (/^\d/.test(text) ? 'Z' : ' GMT')))
    : undefined,
);

/**
 * Reads a time to come as seconds from now. A header's name does not fix its format, so size does:
 * 1e12 and up is epoch milliseconds, 1e9 and up is epoch seconds, and less is a delay.
 */
export function readDelay(value: unknown, serverNow: () => number): number | undefined {
  const amount = readDuration(value);
  if (amount !== undefined && amount < 1e9) return amount;
  const time = amount
    ? amount * (amount < 1e12 ? 1000 : 1)
    : typeof value === 'string'
      ? readDate(value)
      : undefined;
  return time && Math.min(Math.max(0, (time - serverNow()) / 1000), MAX_SECONDS);
}
