// Options, checked and with their defaults filled in.
import {
  boolean,
  callable,
  check,
  fail,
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
import type { DeclaredLimit } from '../model/declared-limit.js';
import { CONCURRENT } from '../model/info.js';
import type { RateLimitOptions, RequestOptions } from './options.js';
import { checkQuotaLimits, resolveQuotas } from '../quota/limits.js';
import type { QuotaStrategy } from '../quota/strategies.js';
import { PercentageThrottlingAlgorithm } from '../pacing/algorithms.js';
import type { Rules } from '../pacing/state.js';

const declaredLimit: Check = (value, name) => {
  const fields = { max: positive, perMs: positive, unit: string, perKey: boolean };
  if ((value as DeclaredLimit | undefined)?.unit !== CONCURRENT)
    return check(name, value, fields, ['max', 'perMs']);
  const perMs: Check = (value, name) => fail(name, `left out for ${CONCURRENT}`, value);
  check(name, value, { ...fields, max: whole(1), perMs }, ['max']);
};

const optionFields: Record<keyof RateLimitOptions, Check> = {
  enableProactiveThrottling: boolean,
  throttlingAlgorithm: withMethod('evaluate'),
  quotaLowThreshold: fraction,
  trackStatePerEndpoint: boolean,
  stateKeyExtractor: callable,
  onRateLimitInfo: callable,
  onQuotaLow: callable,
  onThrottling: callable,
  onRefusal: callable,
  onError: callable,
  quotaLimits: checkQuotaLimits,
  quotaStrategies: listOf((value, name) => {
    withMethod('tryAcquire')(value, name);
    string((value as QuotaStrategy).name, `${name}.name`);
  }),
  limits: listOf(declaredLimit),
  resend: boolean,
  giveUpAfterMs: nonNegative,
  estimateCost: callable,
  actualCost: callable,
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
  group: string,
  resend: boolean,
};

export const checkOptions = (options: unknown) => check('rateLimit', options, optionFields);
export const checkDefaults = (options: unknown) =>
  check('rateLimit', options, { ...optionFields, ...requestFields });
export const checkRequestOptions = (options: unknown) => check('rateLimit', options, requestFields);

export function checkTask(task: unknown, options: unknown): void {
  const { priority, group } = requestFields;
  callable(task, 'the task in schedule()');
  check('schedule options', options, { priority, group, signal: withMethod('addEventListener') });
}

export type Settings = ReturnType<typeof resolveSettings>;

/** Fills in the defaults of options that have been checked. `before` are the settings that they replace. */
export function resolveSettings(
  options: RateLimitOptions,
  before?: { rules: { key: Rules; limiter: Rules } },
) {
  const settings = {
    enableProactiveThrottling: true,
    throttlingAlgorithm: new PercentageThrottlingAlgorithm(),
    quotaLowThreshold: 0.1,
    trackStatePerEndpoint: true,
    resend: true,
    giveUpAfterMs: 180_000,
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
    giveUpAfterMs,
    onError,
  } = settings;
  const rules = (perKey: boolean): Rules => ({
    learns: perKey,
    paced: perKey && settings.enableProactiveThrottling,
    limits: limits.filter((limit) => Boolean(limit.perKey) === perKey).map(given),
    replaced: before?.rules[perKey ? 'key' : 'limiter'].limits ?? [],
    coldStartBurst,
    maxPauseMs,
    giveUpAfterMs,
  });
  return {
    ...settings,
    rules: { key: rules(true), limiter: rules(false) },
    limitsOf: resolveQuotas(quotaLimits, quotaStrategies),
    /** Never throws, whatever the user's does. */
    onError(this: void, error: unknown): void {
      new Promise((resolve) => resolve((onError ?? console.warn)(error))).catch(console.warn);
    },
  };
}
