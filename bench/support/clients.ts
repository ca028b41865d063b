// The contenders. The peers retry a refusal, so that all finish, and those that take a limit are told the true one.
import rateLimit from 'axios-rate-limit';
import Bottleneck from 'bottleneck';
import { Effect } from 'effect';
import { FetchHttpClient, HttpClient } from 'effect/http';
import { RateLimiter } from 'effect/persistence';
import { aws, retry } from './adaptive.js';
import { attachRateLimit, axios } from './subject.js';

export type Limits = { max: number; perMs: number }[];

const throughBottleneck = (optionsOf) => (api, limits: Limits) => {
  const limiters = limits.map((limit) => new Bottleneck(optionsOf(limit)));
  const send = axios.getAdapter(api.defaults.adapter);
  api.defaults.adapter = limiters.reduceRight((inner, limiter) => limiter.wrap(inner), send);
  retry(api);
};

/** Effect's own HTTP client takes the place of `get`. It has to be told one limit, and then follows the headers. */
function effect(api, [{ max, perMs }]: Limits) {
  const making = Effect.gen(function* () {
    const options = { limiter: yield* RateLimiter.make, key: 'api', limit: max, window: perMs };
    return HttpClient.withRateLimiter(yield* HttpClient.HttpClient, options);
  });
  const client = Effect.runSync(
    making.pipe(Effect.provide([FetchHttpClient.layer, RateLimiter.layerStoreMemory])),
  );
  const { baseURL, signal } = api.defaults;
  api.get = (path) =>
    Effect.runPromise(client.get(baseURL + path).pipe(Effect.flatMap(({ text }) => text)), { signal });
}

export const OURS = 'axios-quota';

export const CLIENTS: Record<string, (api, limits: Limits, options?: object) => unknown> = {
  [OURS]: (api, _, options) => attachRateLimit(api, options),
  'axios-retry alone': retry,
  'AWS limiter': aws,
  'axios-rate-limit'(api, limits) {
    retry(api);
    rateLimit(api, { limits: limits.map(({ max, perMs }) => ({ maxRequests: max, duration: perMs })) });
  },
  'Bottleneck reservoir': throughBottleneck(({ max, perMs }) => ({
    reservoir: max,
    reservoirRefreshAmount: max,
    reservoirRefreshInterval: perMs,
  })),
  Effect: effect,
  'Bottleneck minTime': throughBottleneck(({ max, perMs }) => ({ minTime: perMs / max })),
};
