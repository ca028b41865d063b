// Stand-ins for APIs, with the limits and headers that their vendors document. Each is a function of
// the request and the time: `serve` puts it on loopback, and the simulation calls it on a fake clock.
import { fixedWindow, slidingWindow, tokenBucket, type Limiter } from './limiters.js';

export interface Call {
  path: string;
  headers: Record<string, unknown>;
  body?: { model?: string; tokens?: number };
}

export interface Answer {
  status: number;
  headers: Record<string, string | number>;
  body?: unknown;
  /** Whether it was turned away for its rate, whatever the status. */
  refused: boolean;
}

export type Api = (call: Call, now: number) => Answer;

/** In whole seconds, rounded up, as headers give them. */
export const seconds = (ms: number) => Math.ceil(ms / 1000);

function answer(allowed: boolean, headers: Answer['headers'], retryMs: number): Answer {
  return allowed
    ? { status: 200, headers, refused: false }
    : { status: 429, headers: { ...headers, 'retry-after': seconds(retryMs) }, refused: true };
}

function oneEach<T>(create: (key: string) => T): (key: string) => T {
  const made = new Map<string, T>();
  return (key) => made.get(key) ?? made.set(key, create(key)).get(key)!;
}

/** The IETF fields over any way of counting. */
export function ietf(max: number, windowMs: number, limiter = fixedWindow(max, windowMs)): Api {
  return (_, now) => {
    const { allowed, remaining, resetMs } = limiter(now);
    const headers = {
      ratelimit: `"default";r=${remaining};t=${seconds(resetMs)}`,
      'ratelimit-policy': `"default";q=${max};w=${seconds(windowMs)}`,
    };
    return answer(allowed, headers, resetMs);
  };
}

const epochTrio = (max: number, remaining: number, resetMs: number, now: number) => ({
  'x-ratelimit-limit': max,
  'x-ratelimit-remaining': remaining,
  'x-ratelimit-reset': seconds(now + resetMs),
  date: new Date(now).toUTCString(),
});

/** Resets as epoch seconds, on a clock that is `skewMs` off. */
export function skewed(
  max: number,
  windowMs: number,
  skewMs: number,
  limiter = fixedWindow(max, windowMs),
): Api {
  return (_, now) => {
    const { allowed, remaining, resetMs } = limiter(now + skewMs);
    return answer(allowed, epochTrio(max, remaining, resetMs, now + skewMs), resetMs);
  };
}

/** GitHub: a core and a search bucket for each token. An empty one refuses with a 403. */
export function github(sizes: { core: number; search: number }, windowMs: number): Api {
  const buckets = oneEach((key) =>
    fixedWindow(key.startsWith('search') ? sizes.search : sizes.core, windowMs),
  );
  return ({ path, headers }, now) => {
    const resource = path.startsWith('/search/') ? 'search' : 'core';
    const { allowed, remaining, resetMs } = buckets(`${resource} ${headers.authorization}`)(now);
    return {
      status: allowed ? 200 : 403,
      headers: { ...epochTrio(sizes[resource], remaining, resetMs, now), 'x-ratelimit-resource': resource },
      refused: !allowed,
    };
  };
}

/** OpenAI: for each model, a request and a token bucket that refill continuously. The body says what the call costs. */
export function openai(requests: number, tokens: number, refillMs: number): Api {
  const models = oneEach(() => [tokenBucket(requests, refillMs), tokenBucket(tokens, refillMs)]);
  return ({ body }, now) => {
    const [byRequests, byTokens] = models(String(body?.model));
    const cost = body?.tokens ?? 0;
    const waitMs = (bucket: Limiter, size: number, amount: number) =>
      bucket(now, 0).fullMs - ((size - amount) * refillMs) / size;
    const retryMs = Math.max(waitMs(byRequests, requests, 1), waitMs(byTokens, tokens, cost));
    const allowed = retryMs <= 1e-6;
    const [r, t] = [byRequests(now, allowed ? 1 : 0), byTokens(now, allowed ? cost : 0)];
    const headers = {
      'x-ratelimit-limit-requests': requests,
      'x-ratelimit-remaining-requests': r.remaining,
      'x-ratelimit-reset-requests': `${Math.ceil(r.fullMs)}ms`,
      'x-ratelimit-limit-tokens': tokens,
      'x-ratelimit-remaining-tokens': t.remaining,
      'x-ratelimit-reset-tokens': `${Math.ceil(t.fullMs) / 1000}s`,
    };
    return answer(allowed, headers, retryMs);
  };
}

/** WeChat: no headers, and a refusal is a 200 with an error code. */
export function wechat(max: number, windowMs: number): Api {
  const limiter = slidingWindow(max, windowMs);
  return (_, now) => {
    const { allowed } = limiter(now);
    return { status: 200, headers: {}, body: { errcode: allowed ? 0 : 45011 }, refused: !allowed };
  };
}

/** Laravel: no reset until it refuses. */
export function laravel(max: number, windowMs: number): Api {
  const limiter = fixedWindow(max, windowMs);
  return (_, now) => {
    const { allowed, remaining, resetMs } = limiter(now);
    const counts = { 'x-ratelimit-limit': max, 'x-ratelimit-remaining': remaining };
    return answer(allowed, allowed ? counts : epochTrio(max, remaining, resetMs, now), resetMs);
  };
}

/** Shopify: a bucket that drains in 20 s, reported as used/size. */
export function shopify(size: number): Api {
  const bucket = tokenBucket(size, 20_000);
  return (_, now) => {
    const { allowed, remaining } = bucket(now);
    return answer(allowed, { 'x-shopify-shop-api-call-limit': `${size - remaining}/${size}` }, 2000);
  };
}

/** Slack: a limit for each method, of which it says nothing until it refuses. */
export function slack(limits: Record<string, number>, windowMs: number): Api {
  const methods = oneEach((method) => fixedWindow(limits[method], windowMs));
  return ({ path }, now) => {
    const { allowed, retryMs } = methods(path.slice(1).split('?')[0])(now);
    return {
      ...answer(allowed, {}, retryMs),
      body: allowed ? { ok: true } : { ok: false, error: 'ratelimited' },
    };
  };
}

/** Discord: one bucket's name, and a counter for each channel. */
export function discord(max: number, windowMs: number): Api {
  const channels = oneEach(() => fixedWindow(max, windowMs));
  return ({ path }, now) => {
    const { allowed, remaining, resetMs } = channels(/channels\/(\d+)/.exec(path)![1])(now);
    const headers = {
      'x-ratelimit-limit': max,
      'x-ratelimit-remaining': remaining,
      'x-ratelimit-reset-after': (Math.ceil(resetMs) / 1000).toFixed(3),
      'x-ratelimit-bucket': 'abcd1234',
    };
    return answer(allowed, headers, resetMs);
  };
}

/** Shopify's GraphQL API: a bucket of points, stated in the body. A refusal is a 200. */
export function shopifyGraphql(maximumAvailable: number, restoreRate: number, queryCost = 52): Api {
  const bucket = tokenBucket(maximumAvailable, (1000 * maximumAvailable) / restoreRate);
  return (_, now) => {
    const { allowed, remaining } = bucket(now, queryCost);
    const cost = {
      requestedQueryCost: queryCost,
      throttleStatus: { maximumAvailable, currentlyAvailable: remaining, restoreRate },
    };
    const result = allowed
      ? { data: {} }
      : { errors: [{ message: 'Throttled', extensions: { code: 'THROTTLED' } }] };
    return { status: 200, headers: {}, body: { ...result, extensions: { cost } }, refused: !allowed };
  };
}
