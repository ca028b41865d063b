// Whether an answer is a refusal for its rate, and what it asks of the caller. The rules here hold for any API.
import type { Refusal, Report } from '../model/outcome.js';
import { fieldOf, readError } from './errors.js';
import { plainHeaders, readHeaders, RETRY_STATUSES, type HeaderReading } from './parse.js';
import { readAmount } from './values.js';
import { VENDORS } from './vendors.js';

/** An answer, with its body from `parseBody` if that was worth reading. */
export interface Reply {
  host: string;
  status: number;
  headers: object;
  body?: unknown;
}

export interface Reading extends HeaderReading {
  refusal?: Refusal;
}

/** A server that refuses with one of these has not carried the request out. */
const NOT_CARRIED_OUT = [429, 403, 418];

// These match a code in lower case, less its namespace, its separators and an ending such as "Exception".
const THROTTLED = [
  /^(429|(err|error)?ratelimit|throttle|resourceexhausted)$/,
  /^throttling(\.|$)/,
  /(?<!not|un)(throttled|ratelimited|toomany(concurrent)?(requests|calls))(\.|$)/,
  /((rate|requests?|calls?|concurrency)limit|throughput|throttle)(exceeded|reached|hit)(\.|$)/,
];
const OUT_OF_CREDIT = /insufficient(quota|balance|credit|funds)|creditbalance|spend(ing)?limit|billing/;

/** Such as `com.example#RateLimitException:more`. */
function plainCode(code: string): string {
  // Free text is no code.
  if (/\s/.test(code)) return '';
  const name = code
    .split(/:(?!\/)|;/)[0]!
    .split(/[#/]/)
    .at(-1)!;
  return name
    .replace(/[-_]/g, '')
    .toLowerCase()
    .replace(/(error|exception)$/, '');
}

export const lowerCased = (headers: object) =>
  Object.fromEntries(
    Object.entries(plainHeaders(headers)).map(([name, value]) => [name.toLowerCase(), String(value)]),
  );

/** A GraphQL answer that has data has been carried out, whatever its errors say. */
const hasFailed = ({ status, body }: Reply) =>
  status >= 400 || (Array.isArray(fieldOf(body, 'errors')) && fieldOf(body, 'data') == null);

/**
 * All that an answer says of rate limits. It never throws. `own` is what the user's hooks have made of it:
 * whether it is a refusal, and limits or a wait that replace the ones read here.
 */
export function readReply(reply: Reply, own: Partial<HeaderReading> & { isRefusal?: boolean } = {}): Reading {
  const { status, body } = reply;
  const read = (status: number): Reading => {
    const reading = readHeaders(reply.headers, { status });
    if (body) reading.limits.push(...VENDORS.flatMap((vendor) => vendor.budget?.(body) ?? []));
    if (own.limits?.length) reading.limits = own.limits;
    reading.retryAfterSeconds = own.retryAfterSeconds ?? reading.retryAfterSeconds;
    return reading;
  };
  let reading = read(status);
  const isFailure = hasFailed(reply);
  if (!isFailure && !own.isRefusal && reading.retryAfterSeconds === undefined) return reading;

  const headers = lowerCased(reply.headers);
  const error = readError(isFailure ? body : undefined, headers, reading.serverNow);
  const codes = error.codes.map(plainCode);
  const failure = { ...reply, ...error, headers };
  const known = isFailure ? VENDORS.map((vendor) => vendor.refusal?.(failure)).find(Boolean) : undefined;
  const hasCode = known !== undefined || codes.some((code) => THROTTLED.some((words) => words.test(code)));
  // Under any other status, Retry-After and a quota of 0 were passed over.
  if ((hasCode || own.isRefusal) && !RETRY_STATUSES.includes(status)) reading = read(429);

  const { limits, retryAfterSeconds } = reading;
  const isToldToRetry = error.retryAfterSeconds !== undefined || error.shouldRetry;
  const isHinted = RETRY_STATUSES.includes(status) && (isToldToRetry || limits.some(isEmpty));
  if (!(status === 429 || own.isRefusal || hasCode || isHinted || retryAfterSeconds !== undefined))
    return reading;

  // A quota of 0 is a way of refusing until its reset, not a size to learn.
  const seconds =
    retryAfterSeconds || error.retryAfterSeconds || limits.find(({ quota }) => quota === 0)?.resetSeconds;
  const isBroke = !known && codes.some((code) => OUT_OF_CREDIT.test(code));
  const isChallenge = Object.keys(headers).some(
    (name) => name.endsWith('-mitigated') && headers[name] === 'challenge',
  );
  // A server that has broken down may have done so halfway, whatever it blames.
  const wasTurnedAway = NOT_CARRIED_OUT.includes(status) || (hasCode && (status < 500 || status === 503));
  const refusal: Refusal = {
    retryAfterMs: seconds ? seconds * 1000 : readAmount(known?.retryAfterMs),
    resend: wasTurnedAway || error.shouldRetry || undefined,
    final: known?.final ?? (isBroke || isChallenge || error.shouldRetry === false),
    scope: isBroke ? 'key' : known?.scope,
  };
  return { ...reading, refusal };
}

export const isEmpty = ({ remaining, quota, resetSeconds }: Report) =>
  !remaining && quota !== 0 && resetSeconds !== undefined;
