import type { Amounts } from './cost.js';
import type { RateLimitInfo } from './info.js';

/** What `isRateLimited` may say of a refusal. */
export interface Refusal {
  /** How long to pause. Default: Retry-After, or else a back-off. */
  retryAfterMs?: number;
  /** Whether the call may be sent again. Default: if the answer shows that it was not carried out, or its method is idempotent. */
  resend?: boolean;
  /** Whom the refusal is about. Default: that is found out from the refusals of other calls. */
  scope?: 'call' | 'route' | 'key';
  /** Waiting will not help, so give up at once: on the `scope`, or with none on the call. */
  final?: boolean;
}

/** All that is known of a refusal. */
export interface Verdict extends Refusal {
  /** If the same GET has been refused ever since an earlier call: how many calls the route had sent by then. */
  repeatsFrom?: number;
}

/** A limit as one answer reported it. */
export interface Report extends RateLimitInfo {
  /** Set if the reset was a point in time: that time, and the server's own, in epoch seconds. */
  dated?: { reset: number; now: number };
  /** It says that it counts requests, but counts points. */
  inPoints?: true;
  /** Its name does not say that it is a rate limit, so it may be of something else, such as storage. */
  mayBeOther?: true;
}

/** How a request that was sent has ended. */
export interface Outcome {
  /** `undefined` if no answer came. */
  status?: number;
  limits: Report[];
  /** Set if the server turned it away for its rate. */
  refusal?: Verdict;
  /** The vendor that the headers gave away, and the call's model or channel if that vendor counts by one. */
  vendor?: string;
  partition?: string;
  /** What it really cost, if that is not what was reserved. */
  amounts?: Amounts;
  /** How long it was out. */
  tookMs?: number;
  /** Random, from 0 to 1. */
  jitter: number;
}

export const isAccepted = ({ status, refusal }: Outcome) => !refusal && status! < 500;
