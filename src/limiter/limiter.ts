import type { AxiosInstance } from 'axios';
import type { RateLimitOptions, RequestOptions, Throttling } from './options.js';
import type { QuotaUsage } from '../quota/usage.js';
import type { RateLimitState } from '../scheduling/inspect.js';

/** What applies to every call of one `createFetch` function. */
export interface FetchOptions {
  /** The call quota to charge. */
  quotaKey?: string | string[];
  /** As on an axios request. */
  rateLimit?: RequestOptions | false;
  /** What sends the requests. Default: the global `fetch`. */
  fetch?: typeof fetch;
}

/** What one task of `schedule` may set. */
export interface TaskOptions extends Pick<RequestOptions, 'priority' | 'group'> {
  /** Takes the task out of the line, if it has not started. */
  signal?: AbortSignal;
}

type LimitedFetch = (...args: Parameters<typeof fetch>) => Promise<Response & { throttling?: Throttling }>;

/** What `attachRateLimit` and `createRateLimiter` return. Each method that may touch the store returns a promise. */
export interface RateLimiter {
  /** A snapshot of one state key, or of all of them, as this process knows them. */
  getState(stateKey?: string): RateLimitState;
  /** How a call quota stands. It charges nothing. */
  getQuota(quotaKey: string): Promise<QuotaUsage>;
  /**
   * Charges a quota for a call made some other way, as `quotaCost` would. Over the limit it
   * charges nothing and rejects with `QuotaExceededError`; it never waits.
   */
  consumeQuota(quotaKey: string | string[], amount?: number | Record<string, number>): Promise<QuotaUsage>;
  /**
   * Adds to a count or takes from it, even past the limit and never below 0: for a cost that is known
   * only later. Amounts by unit correct the declared limits of those units too.
   *
   * @example
   * await limiter.adjustQuota('llm', { tokens: usage.total_tokens - estimate });
   */
  adjustQuota(quotaKey: string | string[], delta: number | Record<string, number>): Promise<QuotaUsage>;
  /**
   * Sets what is spent in this period, say from the vendor's dashboard: a number for every limit, or
   * amounts by unit. `strategy` narrows it to the limits of that strategy.
   */
  setQuotaUsage(
    quotaKey: string,
    used: number | Record<string, number>,
    strategy?: string,
  ): Promise<QuotaUsage>;
  /** Replaces the options given, and keeps the rest, the counts and the queue. The store cannot change. */
  update(options: RateLimitOptions): void;
  /**
   * Resolves once fewer than `size` requests wait.
   *
   * @example
   * for (const item of items) {
   *   await limiter.onQueueBelow(100);
   *   void api.post('/items', item).then(save, report);
   * }
   */
  onQueueBelow(size: number): Promise<void>;
  /** Has another instance share this limiter's budgets, quotas and queue. */
  attach(instance: AxiosInstance): void;
  /**
   * A `fetch` that shares this limiter's budgets, quotas and queue, for SDKs that take one.
   *
   * @example
   * const octokit = new Octokit({ request: { fetch: limiter.createFetch() } });
   */
  createFetch(options?: FetchOptions): LimitedFetch & typeof fetch;
  /**
   * Starts `task` once the limiter expects to send a call at once, and returns its result. So an SDK's
   * timeout and signature start after the wait. It counts nothing: the task's calls pass through as usual.
   *
   * @example
   * await Promise.all(pages.map((page) => limiter.schedule(() => notion.pages.create(page))));
   */
  schedule<T>(task: () => T | PromiseLike<T>, options?: TaskOptions): Promise<T>;
  /** Forgets the pauses, budgets and rates of one key, or of all that this limiter knows. Counts stay. */
  reset(stateKey?: string): Promise<void>;
  /**
   * Rejects the calls and tasks that wait, and later ones, with `reason: 'closed'`; a call that was refused
   * gets that refusal. Resolves once those in flight have ended and the store has the news.
   */
  close(): Promise<void>;
  /** Takes the limiter off all its instances. Requests that already wait still go in their turn. */
  detach(): void;
}
