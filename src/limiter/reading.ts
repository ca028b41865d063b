// What an answer says about rate limits, in its headers and in its body.
import type { AxiosResponse } from 'axios';
import { MAX_LIMITS, plainHeaders, readHeaders } from '../headers/parse.js';
import { readAmount } from '../headers/values.js';
import { VENDORS } from '../headers/vendors.js';
import { fail } from '../model/checks.js';
import { limitInfo } from '../model/info.js';
import type { Outcome, Refusal, Verdict } from '../model/outcome.js';
import { checkCost, type Cost } from '../quota/pricing.js';
import type { Settings } from './settings.js';
import type { Answer } from './wire.js';

/** A server that refuses with one of these has not carried the request out. */
export const REFUSING_STATUSES = [429, 403, 418];

const SCOPES = ['call', 'route', 'key'];

/** Never rejects: a failure in a user's hook goes to `onError`, and the built-in reading stands. */
export async function outcomeOf(answer: Answer, tookMs: number, settings: Settings): Promise<Outcome> {
  const { response } = answer;
  const { status } = response;
  const { isRateLimited, parseHeaders, actualCost, onRateLimitInfo, onQuotaLow } = settings;
  const mayRefuse = REFUSING_STATUSES.includes(status);
  if (isRateLimited ?? parseHeaders ?? actualCost ?? onRateLimitInfo ?? onQuotaLow ?? mayRefuse)
    await answer.parse();

  const flagged = isRateLimited && (await attempt(settings, () => isRateLimited(response)));
  const built = readHeaders(response.headers, { status: flagged ? 429 : status });
  const own = parseHeaders && (await attempt(settings, () => parseOwn(response, parseHeaders)));
  const limits = own?.limits.length ? own.limits : built.limits;
  const retryAfterSeconds = own?.retryAfterSeconds ?? built.retryAfterSeconds;
  const outcome: Outcome = { status, limits, vendor: built.vendor, tookMs, jitter: Math.random() };

  const known = mayRefuse ? vendorVerdict(response) : undefined;
  const spent =
    mayRefuse &&
    limits.some(
      ({ remaining, quota, resetSeconds }) => !remaining && quota !== 0 && resetSeconds !== undefined,
    );
  if (!(status === 429 || flagged || known || spent || retryAfterSeconds !== undefined)) return outcome;

  const said: Refusal = typeof flagged === 'object' && flagged ? flagged : {};
  // A quota of 0 is a way of refusing until its reset, not a size to learn.
  const seconds = retryAfterSeconds || limits.find(({ quota }) => quota === 0)?.resetSeconds;
  outcome.refusal = {
    retryAfterMs:
      readAmount(said.retryAfterMs) ?? (seconds ? seconds * 1000 : readAmount(known?.retryAfterMs)),
    resend: typeof said.resend === 'boolean' ? said.resend : undefined,
    final: Boolean(said.final ?? known?.final),
    scope: (await attempt(settings, () => scopeIn(said))) ?? known?.scope,
  };
  return outcome;
}

function scopeIn({ scope }: Refusal): Refusal['scope'] {
  if (scope == null || SCOPES.includes(scope)) return scope;
  return fail('the scope that isRateLimited returns', `one of ${SCOPES.join(', ')}`, scope);
}

function vendorVerdict(response: AxiosResponse): Verdict | undefined {
  const headers = lowerCased(response);
  const body = Object(response.data) as object;
  return VENDORS.map((vendor) => vendor.refusal?.(body, headers)).find(Boolean);
}

const lowerCased = ({ headers }: AxiosResponse) =>
  Object.fromEntries(
    Object.entries(plainHeaders(headers)).map(([name, value]) => [name.toLowerCase(), String(value)]),
  );

function parseOwn(response: AxiosResponse, parseHeaders: NonNullable<Settings['parseHeaders']>) {
  const own = parseHeaders(lowerCased(response), {
    status: response.status,
    now: Date.now(),
    data: response.data as unknown,
  });
  // `Number(undefined)` is an easy thing for a hook to return, and must not get into the state.
  const limits = (own?.limits ?? []).slice(0, MAX_LIMITS).flatMap((limit) => {
    const sound = Object.entries(limit).filter(([name, value]) =>
      /Name|Unit|Key|bucket/.test(name) ? typeof value === 'string' : readAmount(value) === value,
    );
    const known = Object.fromEntries(sound) as Partial<typeof limit>;
    return known.remaining === undefined ? [] : limitInfo(known, known.remaining);
  });
  return { limits, retryAfterSeconds: readAmount(own?.retryAfterSeconds) };
}

/** What a hook says that a call costs. If it throws or returns nonsense, that goes to `onError`. */
export function costFrom({ onError }: Settings, name: string, hook: () => unknown): Cost | undefined {
  try {
    const cost = hook() ?? undefined;
    if (cost instanceof Promise) void cost.catch(onError);
    if (cost !== undefined) checkCost(cost, `the result of ${name}`);
    return cost as Cost | undefined;
  } catch (error) {
    onError(error);
    return undefined;
  }
}

async function attempt<T>(settings: Settings, hook: () => T): Promise<Awaited<T> | undefined> {
  try {
    return await hook();
  } catch (error) {
    return void settings.onError(error);
  }
}
