import type { Amounts } from './cost.js';
import type { RateLimitInfo } from './info.js';

/** What `isRateLimited` may say of a refusal. */
export interface Refusal {
  /** How long to pause. Default: Retry-After, or else a back-off. */
  retryAfterMs?: number;
  /** Whether the call may be sent again. Default: after a 429, 403 or 418, or if its method is idempotent. */
  resend?: boolean;
  /** Waiting will not help, so give up at once. */
  final?: boolean;
}

/** All that is known of a refusal. */
export interface Verdict extends Refusal {
  /** It applies to every route of the key. */
  global?: boolean;
  /** The key's last refusal was of this very call, and was put down to the call alone. */
  suspect?: boolean;
  alone?: boolean;
}

/** A limit as one answer reported it. */
export interface Report extends RateLimitInfo {
  /** Set if the reset was a point in time: that time, and the server's own, in epoch seconds. */
  dated?: { reset: number; now: number };
}

/** How a request that was sent has ended. */
export interface Outcome {
  /** `undefined` if no answer came. */
  status?: number;
  limits: Report[];
  /** Set if the server turned it away for its rate. */
  refusal?: Verdict;
  /** The vendor that the headers gave away. */
  vendor?: string;
  /** What it really cost, if that is not what was reserved. */
  amounts?: Amounts;
  /** Random, from 0 to 1. */
  jitter: number;
}

export const isAccepted = ({ status, refusal }: Outcome) => !refusal && status! < 500;
