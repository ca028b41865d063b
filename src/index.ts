export { attachRateLimit, createRateLimiter } from './interceptors/attach.js';
export { QuotaExceededError, RateLimitExceededError, StoreError } from './model/errors.js';
export { parseRateLimitHeaders } from './headers/parse.js';
export { periodStrategy } from './quota/strategies.js';
export { MemoryStore } from './stores/memory.js';
export { EvenThrottlingAlgorithm, noThrottle, PercentageThrottlingAlgorithm } from './pacing/algorithms.js';

export type { ParsedRateLimits, RateLimitInfo } from './model/info.js';
export type { ParseContext } from './headers/parse.js';
export type { FetchOptions, RateLimiter, TaskOptions } from './limiter/limiter.js';
export type {
  QuotaLowEvent,
  RateLimitInfoEvent,
  RateLimitOptions,
  RefusalEvent,
  RequestOptions,
  ThrottlingEvent,
} from './limiter/options.js';
export type { QuotaLimit } from './quota/limits.js';
export type { Period, QuotaCounter, QuotaStrategy } from './quota/strategies.js';
export type { LimitUsage, QuotaUsage } from './quota/usage.js';
export type { Store, StoreChange, StoreRecord, StoreWrite } from './stores/store.js';
export type {
  PercentageOptions,
  ThrottlingAlgorithm,
  ThrottlingContext,
  ThrottlingResult,
} from './pacing/algorithms.js';
export type { RateLimitState, Totals, Waiting } from './scheduling/inspect.js';
export type { DeclaredLimit } from './model/declared-limit.js';
export type { Refusal } from './model/outcome.js';
