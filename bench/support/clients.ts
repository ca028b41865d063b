// The contenders. The peers are told the true limit; axios-quota is told nothing. All retry a 429, so that all finish.
import rateLimit from 'axios-rate-limit';
import Bottleneck from 'bottleneck';
import axiosRetry from '../../node_modules/axios-retry/dist/esm/index.js';
import { attachRateLimit, axios } from './subject.js';

export type Limits = { max: number; perMs: number }[];

/** Retries after Retry-After, or after a second where a refusal names no time. */
export function retrying(baseURL: string) {
  const api = axios.create({ baseURL });
  axiosRetry(api, {
    retries: 1000,
    retryCondition: ({ response }) => response?.status === 429 || response?.status === 403,
    retryDelay: (_, { response }) => 1000 * (response.headers['retry-after'] ?? 1),
  });
  return api;
}

const throughBottleneck = (optionsOf) => (api, limits: Limits) => {
  const limiters = limits.map((limit) => new Bottleneck(optionsOf(limit)));
  const send = axios.getAdapter(api.defaults.adapter);
  api.defaults.adapter = limiters.reduceRight((inner, limiter) => limiter.wrap(inner), send);
};

export const OURS = 'axios-quota';

export const CLIENTS: Record<string, (api, limits: Limits, options?: object) => unknown> = {
  [OURS]: (api, _, options) => attachRateLimit(api, options),
  'axios-retry alone': () => {},
  'axios-rate-limit': (api, limits) =>
    rateLimit(api, { limits: limits.map(({ max, perMs }) => ({ maxRequests: max, duration: perMs })) }),
  'Bottleneck reservoir': throughBottleneck(({ max, perMs }) => ({
    reservoir: max,
    reservoirRefreshAmount: max,
    reservoirRefreshInterval: perMs,
  })),
  'Bottleneck minTime': throughBottleneck(({ max, perMs }) => ({ minTime: perMs / max })),
};
