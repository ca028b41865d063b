import type { AxiosResponse, InternalAxiosRequestConfig } from 'axios';
import type { RateLimitInfo } from '../model/info.js';
import type { ParseContext } from '../headers/parse.js';
import type { Refusal } from '../model/outcome.js';
import type { QuotaLimits } from '../quota/limits.js';
import type { QuotaStrategy } from '../quota/strategies.js';
import type { Store } from '../stores/store.js';
import type { ThrottlingAlgorithm } from '../pacing/algorithms.js';
import type { DeclaredLimit } from '../model/declared-limit.js';

type Flag = boolean | Refusal | undefined;

/** The options of a limiter. All are optional; a wrong value or an unknown name throws at attach. */
export interface RateLimitOptions {
  /**
   * With `false`, nothing waits on what the server reports. Headers are still read and callbacks
   * fire; declared quotas and limits still hold. Default `true`.
   */
  enableProactiveThrottling?: boolean;
  /**
   * Whether a call that the server refuses for its rate is sent again, whatever `validateStatus` says.
   * Default `true`. Set it to `false` for a server that carries a call out and then answers 429.
   */
  resend?: boolean;
  /** Calls are given up on once the server has done nothing but refuse them for this long. Default 180,000. */
  giveUpAfterMs?: number;
  /** Shapes the soft delay as a budget runs low. Default `new PercentageThrottlingAlgorithm()`. */
  throttlingAlgorithm?: ThrottlingAlgorithm;
  /** The share left, from 0 to 1, below which `onQuotaLow` fires. Default 0.1. */
  quotaLowThreshold?: number;
  /** With `false`, one state serves every host and credential. Default `true`. */
  trackStatePerEndpoint?: boolean;
  /**
   * Says which requests share budgets. Default: the host and a fingerprint of the credential.
   * The key shows in events and in the store, so keep secrets out of it.
   *
   * @example
   * stateKeyExtractor: (config) => String(config.headers['X-Tenant'])
   */
  stateKeyExtractor?: (config: InternalAxiosRequestConfig) => string;
  /** Called for each response that carries limits, whatever its status. Awaited after the slot is released. */
  onRateLimitInfo?: (event: RateLimitInfoEvent) => unknown;
  /** Called each time a server limit or call quota is seen below the threshold. Awaited after the slot is released. */
  onQuotaLow?: (event: QuotaLowEvent) => unknown;
  /**
   * Awaited once per request, before it waits. A throw rejects the request with that same error,
   * and nothing is sent or charged. It does not fire for the brief hold while a probe is out.
   *
   * @example
   * onThrottling: (event) => { throw new RateLimitExceededError(event); }
   */
  onThrottling?: (event: ThrottlingEvent) => unknown;
  /** Called for each refusal, whether or not the call is sent again. Awaited after the slot is released. */
  onRefusal?: (event: RefusalEvent) => unknown;
  /** Gets the errors that must not cost a caller its response: from callbacks, and from the store. Default `console.warn`. */
  onError?: (error: unknown) => unknown;
  /**
   * Call quotas, by `quotaKey`, or a function that is asked for each call's. A list is charged all or nothing.
   *
   * @example
   * quotaLimits: { search: { strategy: 'daily', maxCount: 100, timeZone: 'America/Los_Angeles' } }
   */
  quotaLimits?: QuotaLimits;
  /**
   * The `quotaCost` of a request that states none. The body is already serialised.
   *
   * @example
   * estimateCost: ({ data }) => ({ tokens: String(data).length / 4 + 500 })
   */
  estimateCost?: (config: InternalAxiosRequestConfig) => number | Record<string, number> | undefined;
  /**
   * What a call really cost. It replaces the reserved amounts, even past the limit; `undefined` lets them stand.
   *
   * @example
   * actualCost: ({ data }) => data.usage && { tokens: data.usage.total_tokens }
   */
  actualCost?: (response: AxiosResponse) => number | Record<string, number> | undefined;
  /** Strategies of your own, beside `daily`, `weekly`, `monthly` and `lifetime`. */
  quotaStrategies?: QuotaStrategy[];
  /**
   * Limits that you know and the API does not announce.
   *
   * @example
   * limits: [{ max: 5, perMs: 1000 }, { max: 90_000, perMs: 60_000, unit: 'tokens' }, { max: 3, unit: 'concurrent-requests' }]
   */
  limits?: DeclaredLimit[];
  /** The most requests in flight from this limiter. Default: no limit. */
  maxConcurrent?: number;
  /** Requests sent to a key before its first answer. Default 1. */
  coldStartBurst?: number;
  /** The longest that a request may wait. One known to wait longer rejects at once; 0 rejects whatever would be throttled. */
  maxWaitMs?: number;
  /** A longer pause from the server rejects at once, and the key is probed again after this long. Default 65 minutes. */
  maxPauseMs?: number;
  /** The most requests that may wait; the next is rejected. Default 250,000. */
  maxQueued?: number;
  /**
   * Spots a refusal that is not a 429, such as a 200 with an error code in its body, or says whom
   * one is about. It may be async.
   *
   * @example
   * isRateLimited: (response) => response.data?.errcode === 45011 && { retryAfterMs: 60_000 }
   */
  isRateLimited?: (response: AxiosResponse) => Flag | Promise<Flag>;
  /** Runs after the wait, to refresh a token or signature that may have aged in the queue. A throw rejects the request. */
  beforeSend?: (config: InternalAxiosRequestConfig) => unknown;
  /**
   * Reads a private dialect, from headers with lower-case names or from the parsed body. What it leaves out is read as usual.
   *
   * @example
   * parseHeaders: (headers) => ({ limits: [{ remaining: Number(headers['x-calls-left']) }] })
   */
  parseHeaders?: (
    headers: Record<string, string>,
    context: Required<ParseContext> & Pick<AxiosResponse, 'data'>,
  ) =>
    { limits?: (Partial<RateLimitInfo> & { remaining: number })[]; retryAfterSeconds?: number } | undefined;
  /** Where counts and budgets are kept. Default: in memory, for this limiter alone. */
  store?: Store;
  /** How long to wait for the store before a call with a `quotaKey` fails with `StoreError`. Default 2,000. */
  storeTimeoutMs?: number;
}

/** What one request may set in its `rateLimit`. */
export interface RequestOptions {
  /** Higher goes first; equals go in order of arrival. Default 0. */
  priority?: number;
  /** The longest that this request may wait. */
  maxWaitMs?: number;
  /** The key whose budgets it draws on, in place of the host and credential. */
  stateKey?: string;
  /** Within one priority, waiting groups take turns. */
  group?: string;
  /** Whether this request is sent again after a refusal. */
  resend?: boolean;
}

/** Passed to `onRateLimitInfo`. */
export interface RateLimitInfoEvent {
  /** The tightest of `limits`. */
  rateLimitInfo: RateLimitInfo;
  /** Every limit that the response reported. */
  limits: RateLimitInfo[];
  /** The request's origin and path, without its query. */
  requestUri: string;
  /** The key that the limits belong to. */
  stateKey: string;
  /** The response, with its body parsed. */
  response: AxiosResponse;
}

/** Passed to `onQuotaLow`. */
export interface QuotaLowEvent {
  /** The limit that is low. For a call quota, `policyName` is its `quotaKey`. */
  rateLimitInfo: RateLimitInfo;
  /** The request's origin and path; empty after `consumeQuota`. */
  requestUri: string;
  /** The share left, from 0 to 1. */
  remainingPercentage: number;
  /** The `quotaLowThreshold` in force. */
  threshold: number;
  /** Whether it is a server's limit or a call quota. */
  source: 'server' | 'quota';
  /** True the first time in a window, for alerts. */
  crossed: boolean;
}

/** Passed to `onThrottling`. */
export interface ThrottlingEvent {
  /** The wait known so far; a backlog makes it longer. It is 0 while waiting for a free slot. */
  delayMs: number;
  /** `'exhausted'`, `'paused'`, `'learned-rate'`, `'declared-limit'`, `'concurrency'`, `'quota'`, or the algorithm's reason. */
  reason: string;
  /** The limit in the way, if there is one. */
  rateLimitInfo?: RateLimitInfo;
  /** The request's origin and path, without its query. */
  requestUri: string;
  /** The key that it waits on. */
  stateKey: string;
  /** False if the request will not wait, since `enableProactiveThrottling` is off. */
  enforced: boolean;
}

/** Passed to `onRefusal`. */
export interface RefusalEvent {
  /** The refusal, with its body parsed. */
  response: AxiosResponse;
  /** The request's origin and path, without its query. */
  requestUri: string;
  /** The key that it was sent on. */
  stateKey: string;
  /** Which of the call's attempts it was, from 1. */
  attempt: number;
  /** Whether the call is queued again. */
  resend: boolean;
}

/** What the limiter did with a request. */
export interface Throttling {
  /** How long it held the request in all, and how often it was sent. */
  waitedMs: number;
  attempts: number;
  /** On a refusal: when the call may be made again, if that is known. */
  retryAt?: Date;
}

declare module 'axios' {
  interface AxiosRequestConfig {
    /** In `axios.create`: the limiter's options. On a request: its own, or `false` to skip waiting (it is still counted). */
    rateLimit?: (RateLimitOptions & RequestOptions) | false;
    /** The call quota to charge: a key of `quotaLimits`. An unknown key rejects. A list is charged all or nothing. */
    quotaKey?: string | string[];
    /** A number: what the call takes from its `quotaKey` (default 1). Or amounts by unit, for every limit of that unit. */
    quotaCost?: number | Record<string, number>;
  }

  interface AxiosResponse {
    /** The tightest limit that this response reported, if any. */
    rateLimit?: RateLimitInfo;
    throttling?: Throttling;
  }
}
