import { RateLimitExceededError } from '../model/errors.js';
import type { ThrottlingContext } from '../pacing/algorithms.js';
import { COST_OVER_LIMIT, EXHAUSTED, PAUSED, PENDING, type Hold } from '../pacing/hold.js';
import type { Key } from './keys.js';
import type { Lane, Queued } from './lane.js';
import type { Slot } from './slot.js';
import type { Call } from '../pacing/state.js';

/** A request, from its arrival to its end. */
export interface Job extends Call {
  key: Key;
  context: ThrottlingContext;
  priority: number;
  /** It skips all waiting, though it is counted like any other. */
  forced: boolean;
  order: number;
  arrivedAt: number;
  maxWaitMs: number;
  /** Whether its caller has yet to hear, through `onThrottling`, that it is throttled. */
  untold: boolean;
  /** The call quota that it will charge, and whether it has had to wait for that quota's reset. */
  quotaKey?: string;
  awaitsQuota: boolean;
}

/** One spell of a job in the queue. It ends with a slot, a hold for the caller to hear of, or a recall. */
export interface Waiter extends Queued {
  job: Job;
  lane: Lane<Waiter>;
  /** It is in the heap of those to be looked at. */
  listed: boolean;
  turn: Promise<Slot | Hold | 'recalled'>;
  resolve(turn: Slot | Hold | 'recalled'): void;
  reject(error: unknown): void;
}

export const queueFull = (maxQueued: number) =>
  new RateLimitExceededError({
    reason: 'max-queued',
    message: `The queue is full: maxQueued is ${maxQueued}`,
  });

export const waitTooLong = (job: Job, hold?: Hold) =>
  new RateLimitExceededError({
    ...hold,
    reason: 'max-wait',
    message: `The request cannot be sent within maxWaitMs (${job.maxWaitMs})`,
  });

/** The error for a wait that is known not to be worth starting, if this is one. */
export function refusal(
  job: Job,
  hold: Hold,
  maxPauseMs: number,
  now: number,
): RateLimitExceededError | undefined {
  const { reason, delayMs, rateLimitInfo } = hold;
  if (reason === COST_OVER_LIMIT) {
    const message = `The request costs more than the whole limit of ${rateLimitInfo?.quota} ${rateLimitInfo?.quotaUnit}`;
    return new RateLimitExceededError({ ...hold, message });
  }
  if ((reason === PAUSED || reason === EXHAUSTED) && delayMs > maxPauseMs) {
    return new RateLimitExceededError({
      ...hold,
      reason: 'max-pause',
      message: `The server asks for a pause longer than maxPauseMs (${maxPauseMs})`,
    });
  }
  if (reason !== PENDING && (!job.maxWaitMs || now + delayMs > job.arrivedAt + job.maxWaitMs))
    return waitTooLong(job, hold);
  return undefined;
}
