// Options, checked and with their defaults filled in.
import {
  boolean,
  callable,
  check,
  fraction,
  given,
  listOf,
  nonNegative,
  number,
  positive,
  string,
  whole,
  withMethod,
  type Check,
} from '../model/checks.js';
import type { RateLimitOptions, RequestOptions } from './options.js';
import { checkQuotaLimits, resolveQuotas } from '../quota/limits.js';
import type { QuotaStrategy } from '../quota/strategies.js';
import { PercentageThrottlingAlgorithm } from '../pacing/algorithms.js';
import type { Rules } from '../pacing/state.js';

const optionFields: Record<keyof RateLimitOptions, Check> = {
  enableProactiveThrottling: boolean,
  throttlingAlgorithm: withMethod('evaluate'),
  quotaLowThreshold: fraction,
  trackStatePerEndpoint: boolean,
  stateKeyExtractor: callable,
  onRateLimitInfo: callable,
  onQuotaLow: callable,
  onThrottling: callable,
  onError: callable,
  quotaLimits: checkQuotaLimits,
  quotaStrategies: listOf((value, name) => {
    withMethod('tryAcquire')(value, name);
    string((value as QuotaStrategy).name, `${name}.name`);
  }),
  limits: listOf((value, name) =>
    check(name, value, { max: positive, perMs: positive, unit: string, perKey: boolean }, ['max', 'perMs']),
  ),
  maxConcurrent: whole(1),
  coldStartBurst: whole(1),
  maxWaitMs: nonNegative,
  maxPauseMs: nonNegative,
  maxQueued: whole(0),
  isRateLimited: callable,
  beforeSend: callable,
  parseHeaders: callable,
  store: withMethod('update'),
  storeTimeoutMs: positive,
};

const requestFields: Record<keyof RequestOptions, Check> = {
  priority: number('a number', (n) => !Number.isNaN(n)),
  maxWaitMs: nonNegative,
  stateKey: string,
};

export const checkOptions = (options: unknown) => check('rateLimit', options, optionFields);
export const checkDefaults = (options: unknown) =>
  check('rateLimit', options, { ...optionFields, ...requestFields });
export const checkRequestOptions = (options: unknown) => check('rateLimit', options, requestFields);

export type Settings = ReturnType<typeof resolveSettings>;

/** Fills in the defaults of options that have been checked. */
export function resolveSettings(options: RateLimitOptions) {
  const settings = {
    enableProactiveThrottling: true,
    throttlingAlgorithm: new PercentageThrottlingAlgorithm(),
    quotaLowThreshold: 0.1,
    trackStatePerEndpoint: true,
    maxConcurrent: Infinity,
    coldStartBurst: 1,
    maxWaitMs: Infinity,
    maxPauseMs: 65 * 60_000,
    maxQueued: 250_000,
    storeTimeoutMs: 2000,
    ...given(options),
  };
  const {
    limits = [],
    quotaLimits = {},
    quotaStrategies = [],
    coldStartBurst,
    maxPauseMs,
    quotaLowThreshold,
    onError,
  } = settings;
  const rules = (perKey: boolean): Rules => ({
    paced: perKey && settings.enableProactiveThrottling,
    limits: limits.filter((limit) => Boolean(limit.perKey) === perKey).map(given),
    coldStartBurst,
    maxPauseMs,
    quotaLowThreshold,
  });
  return {
    ...settings,
    rules: { key: rules(true), limiter: rules(false) },
    quotas: resolveQuotas(quotaLimits, quotaStrategies),
    /** Never throws, whatever the user's does. */
    onError(this: void, error: unknown): void {
      new Promise((resolve) => resolve((onError ?? console.warn)(error))).catch(console.warn);
    },
  };
}
