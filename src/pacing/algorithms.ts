import { check, fraction, nonNegative } from '../model/checks.js';
import type { RateLimitInfo } from '../model/info.js';

/** The request that an algorithm is asked about. */
export interface ThrottlingContext {
  /** Its origin and path. */
  requestUri: string;
  /** The key whose budgets it draws on. */
  stateKey: string;
}

/** A soft delay. */
export interface ThrottlingResult {
  /** How long the request is held, counted from when it was made. */
  delayMs: number;
  /** Passed on to `onThrottling`. */
  reason?: string;
  /** Count from the previous request on this limit instead, which spaces concurrent callers apart. */
  sinceLastSend?: boolean;
}

/** Slows requests down while there is still budget. Admission holds whatever it returns. */
export interface ThrottlingAlgorithm {
  /**
   * Called for each limit of a request that admission would let go, perhaps more than once.
   * `info` is projected to now, less what is in flight.
   */
  evaluate(info: RateLimitInfo, context: ThrottlingContext): ThrottlingResult;
}

/** What an algorithm returns for no delay. */
export const noThrottle: ThrottlingResult = Object.freeze({ delayMs: 0 });

/** The shape of the percentage delay. */
export interface PercentageOptions {
  /** The share of the quota below which requests are delayed. Default 0.1. */
  threshold?: number;
  /** Multiplies the delay. Default 1. */
  factor?: number;
  /** The longest delay. Default 5,000. */
  maxDelayMs?: number;
}

/**
 * The default: below the threshold, delays by `(threshold − remaining / quota) × resetSeconds × factor`.
 * With 3 of 100 left and 30 s to the reset, that is 2.1 s. Delays under 10 ms are dropped.
 */
export class PercentageThrottlingAlgorithm implements ThrottlingAlgorithm {
  readonly #options: Required<PercentageOptions>;

  constructor(options: PercentageOptions = {}) {
    check('PercentageThrottlingAlgorithm', options, {
      threshold: fraction,
      factor: nonNegative,
      maxDelayMs: nonNegative,
    });
    this.#options = {
      threshold: options.threshold ?? 0.1,
      factor: options.factor ?? 1,
      maxDelayMs: options.maxDelayMs ?? 5000,
    };
  }

  evaluate({ remaining, quota, resetSeconds = 0 }: RateLimitInfo): ThrottlingResult {
    const { threshold, factor, maxDelayMs } = this.#options;
    const shortfall = quota ? threshold - remaining / quota : 0;
    if (shortfall <= 0) return noThrottle;
    const delayMs = Math.min(maxDelayMs, Math.round(shortfall * resetSeconds * factor * 1000));
    return delayMs >= 10 ? { delayMs, reason: 'low-budget' } : noThrottle;
  }
}

/** Spreads what is left evenly over the time to the reset, also across concurrent callers. */
export class EvenThrottlingAlgorithm implements ThrottlingAlgorithm {
  evaluate({ remaining, resetSeconds, refillPerSecond, quotaUnit }: RateLimitInfo): ThrottlingResult {
    if (quotaUnit !== 'requests' || !resetSeconds) return noThrottle;
    // One gap more than there are requests, so that the last goes before the reset.
    const delayMs = refillPerSecond ? 1000 / refillPerSecond : (resetSeconds * 1000) / (remaining + 1);
    return { delayMs, reason: 'even-spacing', sinceLastSend: true };
  }
}
