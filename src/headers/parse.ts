import { addToGroup, readGroup, type Group } from './groups.js';
import { readPolicies, readRateLimit } from './ietf.js';
import { limitInfo, UNNAMED, type ParsedRateLimits } from '../model/info.js';
import type { Report } from '../model/outcome.js';
import { classify } from './names.js';
import { readAmount, readDate, readReset } from './values.js';
import { vendorServing } from './vendors.js';

const MAX_NAME_LENGTH = 128;
const MAX_VALUE_LENGTH = 2048;
export const MAX_LIMITS = 16;

/** Some servers send Retry-After with every answer; only these statuses make it a pause. */
export const RETRY_STATUSES = [429, 503, 529, 403, 418, 408];

/** Between the values of a field that was sent twice. The comma in a date follows a letter, and is not after `GMT`. */
const REPEATED = /(?<=\d|GMT) *, */;

/** What helps to read a response's headers. */
export interface ParseContext {
  /** The response's status. Retry-After is read on 429, 503, 529, 403, 418 and 408, or if this is left out. */
  status?: number;
  /** Epoch milliseconds, for absolute times in a response that has no `Date`. Default: the system clock. */
  now?: number;
}

/**
 * Reads the rate limits in a response's headers: a plain object, `AxiosHeaders` or fetch `Headers`,
 * in any letter case. It never throws. It ignores malformed fields, values over 2,048 characters,
 * limits past the sixteenth, and the limits of a cached response.
 *
 * @example
 * parseRateLimitHeaders({ ratelimit: '"api";r=5;t=30' }).limits[0]?.remaining; // 5
 */
export function parseRateLimitHeaders(
  headers: object | null | undefined,
  context?: ParseContext,
): ParsedRateLimits {
  const { limits, retryAfterSeconds } = readHeaders(headers, context);
  return { limits: limits.map(infoOf), retryAfterSeconds };
}

/** A report, less what only the limiter needs. */
export const infoOf = (report: Report) => limitInfo(report, report.remaining);

/** What `parseRateLimitHeaders` gives, with what only the limiter needs. */
export interface HeaderReading {
  limits: Report[];
  retryAfterSeconds?: number;
  vendor?: string;
  /** The server's time, in epoch milliseconds. */
  serverNow: () => number;
}

export function readHeaders(headers: object | null | undefined, context?: ParseContext): HeaderReading {
  const fields = plainHeaders(headers);
  const standard = { date: '', age: '', server: '', state: '', policy: '', retryMs: '' };
  const retries: string[] = [];
  const groups: Group[] = [];
  let vendor: string | undefined;

  for (const name of Object.keys(fields)) {
    if (name.length > MAX_NAME_LENGTH) continue;
    const { kind, vendor: sender } = classify(name);
    vendor ??= sender?.name;
    const value = kind && textOf(fields[name]);
    if (!kind || !value) continue;
    if (kind === 'retry') retries.push(...value.split(REPEATED));
    else if (typeof kind === 'string') standard[kind] = value;
    else if (groups.length < 4 * MAX_LIMITS) addToGroup(groups, kind, value);
  }

  // Absolute times are measured on the server's own clock, since ours may differ.
  const cached = standard.age && readAmount(standard.age);
  const serverNow = () =>
    (cached ? undefined : readDate(standard.date)) ?? readAmount(context?.now) ?? Date.now();

  let limits: Report[] = [];
  if (!cached) {
    const policies = readPolicies(standard.policy);
    if (standard.state) limits = readRateLimit(standard.state, policies, serverNow);
    if (limits.length > MAX_LIMITS) limits.length = MAX_LIMITS;
    for (const group of groups)
      for (const limit of readGroup(group, policies, serverNow)) merge(limits, limit);
  }

  const server = standard.server ? vendorServing(standard.server) : undefined;
  for (const limit of limits)
    if (server?.unit && limit.resetSeconds === undefined) limit.quotaUnit = server.unit;

  const status = context?.status ?? 429;
  // A quota of 0 on a call that was served is a way of saying that there is none.
  if (!RETRY_STATUSES.includes(status)) limits = limits.filter(({ quota }) => quota !== 0);

  let retryAfterSeconds: number | undefined;
  if ((retries.length || standard.retryMs) && RETRY_STATUSES.includes(status)) {
    const delays = retries.flatMap((value) => readReset(value, serverNow)?.resetSeconds ?? []);
    retryAfterSeconds =
      readReset(`${standard.retryMs}ms`, serverNow)?.resetSeconds ||
      (delays.length ? Math.max(...delays) : undefined);
  }
  return { limits, retryAfterSeconds, vendor: vendor ?? server?.name, serverNow };
}

/** Headers as own properties, which is how all but `Map` and fetch's `Headers` hold them already. */
export function plainHeaders(headers: object | null | undefined): Record<string, unknown> {
  const map = headers as Map<string, unknown> | undefined;
  if (typeof map?.forEach !== 'function') return (headers ?? {}) as Record<string, unknown>;
  const fields: Record<string, unknown> = {};
  map.forEach((value, name) => (fields[name] = value));
  return fields;
}

function textOf(value: unknown): string | undefined {
  if (Array.isArray(value)) return textOf(value.map(textOf).join(', '));
  if (typeof value === 'number') return String(value);
  return typeof value === 'string' && value.length <= MAX_VALUE_LENGTH ? value.trim() : undefined;
}

/** Adds a limit to the list, or to the entry that is the same limit in another dialect. */
function merge(limits: Report[], limit: Report): void {
  const agree = (a?: number, b?: number, slack = 0) =>
    a === undefined || b === undefined || Math.abs(a - b) <= slack;
  const twin = limits.find(
    (other) =>
      (other.policyName === UNNAMED || limit.policyName === UNNAMED) &&
      other.quotaUnit === limit.quotaUnit &&
      other.remaining === limit.remaining &&
      agree(other.quota, limit.quota) &&
      agree(other.windowSeconds, limit.windowSeconds) &&
      agree(other.resetSeconds, limit.resetSeconds, 2),
  );
  if (twin) {
    if (twin.policyName === UNNAMED) twin.policyName = limit.policyName;
    // A reset that the twin has already is not the dated one.
    if (twin.resetSeconds !== undefined) delete limit.dated;
    if (!twin.mayBeOther || !limit.mayBeOther) twin.mayBeOther = limit.mayBeOther = undefined;
    for (const key of Object.keys(limit) as 'quota'[]) twin[key] ??= limit[key];
  } else if (limits.length < MAX_LIMITS) {
    limits.push(limit);
  }
}
