import { AxiosError, type AxiosResponse, type InternalAxiosRequestConfig } from 'axios';
import type { RateLimitInfo } from './info.js';

/** The ES module and CommonJS builds each have these classes, so `instanceof` goes by the code. */
function brand(type: abstract new (...args: never[]) => AxiosError, code: string): void {
  Object.defineProperty(type, Symbol.hasInstance, {
    value(this: typeof type, error?: AxiosError) {
      return this === type ? error?.code === code : Function.prototype[Symbol.hasInstance].call(this, error);
    },
  });
}

/** Sets a property that is not enumerable, like the standard `cause`: loggers would walk into clients and credentials. */
function hide(error: object, name: string, value: unknown): void {
  Reflect.defineProperty(error, name, { value, writable: true, configurable: true });
}

/** A call would overspend a quota, so it was neither sent nor charged. Code: `ERR_QUOTA_EXCEEDED`. */
export class QuotaExceededError extends AxiosError {
  override name = 'QuotaExceededError';
  /** The quota that refused the call. */
  declare readonly quotaKey: string;
  /** The strategy of the limit that refused it. */
  declare readonly strategy: string;
  /** What that limit allows. */
  declare readonly maxCount: number;
  /** What is spent of it. */
  declare readonly used: number;
  /** When it resets, if it ever does. */
  declare readonly resetAt?: Date;

  constructor(details: Pick<QuotaExceededError, 'quotaKey' | 'strategy' | 'maxCount' | 'used' | 'resetAt'>) {
    const { quotaKey, strategy, maxCount, used, resetAt } = details;
    super(
      `Quota "${quotaKey}" cannot cover this call: ${used} of ${maxCount} used (${strategy})` +
        (resetAt ? `, resets at ${resetAt.toISOString()}` : ''),
      'ERR_QUOTA_EXCEEDED',
    );
    Object.assign(this, { quotaKey, strategy, maxCount, used, resetAt });
  }
}

/**
 * A call was rejected instead of waiting for a rate limit. Code: `ERR_RATE_LIMIT_EXCEEDED`.
 *
 * @example
 * onThrottling: (event) => { throw new RateLimitExceededError(event); }
 */
export class RateLimitExceededError extends AxiosError {
  override name = 'RateLimitExceededError';
  /** `'max-wait'`, `'max-pause'`, `'max-queued'`, `'cost-over-limit'`, `'refused'`, or the reason of a throttling event. */
  declare readonly reason: string;
  /** The earliest time that the call could have gone, if that is known. */
  declare readonly retryAt?: Date;
  /** The limit in the way, if there is one. */
  declare readonly rateLimitInfo?: RateLimitInfo;

  constructor(
    details:
      | string
      | {
          reason?: string;
          message?: string;
          delayMs?: number;
          retryAt?: Date;
          rateLimitInfo?: RateLimitInfo;
          cause?: unknown;
        } = {},
  ) {
    if (typeof details === 'string') details = { message: details };
    const { reason = 'throttled', message = `Rate limited (${reason})`, delayMs, rateLimitInfo } = details;
    const retryAt =
      details.retryAt ?? (delayMs && delayMs < 1e15 ? new Date(Date.now() + delayMs) : undefined);
    super(message + (retryAt ? `; retry at ${retryAt.toISOString()}` : ''), 'ERR_RATE_LIMIT_EXCEEDED');
    Object.assign(this, { reason, retryAt, rateLimitInfo });
    if (details.cause) hide(this, 'cause', details.cause);
  }
}

/** The store is down, slow or holds a record that cannot be read; `cause` says which. Code: `ERR_QUOTA_STORE`. */
export class StoreError extends AxiosError {
  override name = 'StoreError';

  constructor(cause: unknown) {
    super(
      `The rate-limit store failed: ${String((cause as Error | undefined)?.message ?? cause)}`,
      'ERR_QUOTA_STORE',
    );
    hide(this, 'cause', cause);
  }
}

/** The cause of a `StoreError` from a store that is silent. */
export class StoreTimeout extends Error {
  constructor() {
    super('no answer within storeTimeoutMs');
  }
}

brand(QuotaExceededError, 'ERR_QUOTA_EXCEEDED');
brand(RateLimitExceededError, 'ERR_RATE_LIMIT_EXCEEDED');
brand(StoreError, 'ERR_QUOTA_STORE');

const UNREACHED = ['ECONNREFUSED', 'ENOTFOUND', 'EAI_AGAIN', 'UND_ERR_CONNECT_TIMEOUT'];

/** Whether a request that has failed with this error never had a connection. axios and fetch both give Node's as the cause. */
export function isUnreached(error: unknown): boolean {
  const failures = [error, (Object(error) as Error).cause].map(Object) as {
    code?: string;
    syscall?: string;
  }[];
  return failures.some(({ code = '', syscall }) => UNREACHED.includes(code) || syscall === 'connect');
}

/**
 * Readies an error for a request that was not sent. Cache plugins hang on an error with no config,
 * and retry plugins retry any error that has one but no response, unless it tells them not to.
 */
export function unsent(error: unknown, config: InternalAxiosRequestConfig): unknown {
  if (error instanceof Object && !(error as AxiosError).config) hide(error, 'config', withoutRetries(config));
  return error;
}

/**
 * A refusal as the cause of other calls' errors. It has nothing of the request that drew it, and since
 * an answer may quote its request, the headers and the body are there to be read but not logged.
 */
export function refusalError({ status, statusText, headers, data }: AxiosResponse<unknown>): AxiosError {
  const response = { status, statusText } as AxiosResponse;
  hide(response, 'headers', headers);
  hide(response, 'data', data);
  const message = `Request refused with status code ${status}`;
  return new AxiosError(message, AxiosError.ERR_BAD_REQUEST, undefined, undefined, response);
}

/** A copy of a config that axios-retry and retry-axios leave alone. */
export const withoutRetries = (config: InternalAxiosRequestConfig) =>
  ({ ...config, 'axios-retry': { retries: 0 }, raxConfig: { retry: 0 } }) as InternalAxiosRequestConfig;
