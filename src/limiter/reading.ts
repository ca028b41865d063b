// What a response says about rate limits, in its headers and in its body.
import type { AxiosResponse } from 'axios';
import { limitInfo, type ParsedRateLimits } from '../model/info.js';
import { MAX_LIMITS, parseRateLimitHeaders, plainHeaders } from '../headers/parse.js';
import { readAmount } from '../headers/values.js';
import type { Settings } from './settings.js';
import type { Outcome } from '../pacing/flights.js';

/** Never throws: a failure in a user's hook goes to `onError`, and the built-in reading stands. */
export function outcomeOf(response: AxiosResponse | undefined, settings: Settings): Outcome {
  const jitter = Math.random();
  if (!response) return { status: undefined, limits: [], refused: false, retryAfterMs: undefined, jitter };

  const { status } = response;
  const verdict = settings.isRateLimited && attempt(settings, () => settings.isRateLimited!(response));
  const parsed = parseRateLimitHeaders(response.headers, { status: verdict ? 429 : status });
  const { limits, retryAfterSeconds } =
    (settings.parseHeaders && attempt(settings, () => parseOwn(response, settings, parsed))) ?? parsed;
  const retryAfterMs =
    readAmount((verdict as { retryAfterMs?: number } | undefined)?.retryAfterMs) ??
    (retryAfterSeconds && retryAfterSeconds * 1000);
  return {
    status,
    limits,
    refused: status === 429 || Boolean(verdict) || retryAfterMs !== undefined,
    retryAfterMs,
    jitter,
  };
}

function parseOwn(
  { headers, status }: AxiosResponse,
  settings: Settings,
  builtIn: ParsedRateLimits,
): ParsedRateLimits {
  const lowerCase = Object.entries(plainHeaders(headers)).map(
    ([name, value]) => [name.toLowerCase(), String(value)] as const,
  );
  const own = settings.parseHeaders!(Object.fromEntries(lowerCase), { status, now: Date.now() });
  // `Number(undefined)` is an easy thing for a hook to return, and must not get into the state.
  const limits = (own?.limits ?? []).slice(0, MAX_LIMITS).flatMap((limit) => {
    const sound = Object.entries(limit).filter(([name, value]) =>
      /Name|Unit|Key|bucket/.test(name) ? typeof value === 'string' : readAmount(value) === value,
    );
    const known = Object.fromEntries(sound) as Partial<typeof limit>;
    return known.remaining === undefined ? [] : limitInfo(known, known.remaining);
  });
  return {
    limits: limits.length ? limits : builtIn.limits,
    retryAfterSeconds: readAmount(own?.retryAfterSeconds) ?? builtIn.retryAfterSeconds,
  };
}

function attempt<T>(settings: Settings, hook: () => T): T | undefined {
  try {
    return hook();
  } catch (error) {
    return void settings.onError(error);
  }
}
