// The errors of calls that may not wait.
import { RateLimitExceededError } from '../model/errors.js';
import { COST_OVER_LIMIT, PENDING, REFUSED, type Hold } from '../pacing/hold.js';
import type { Call } from './call.js';

export const queueFull = (maxQueued: number) =>
  new RateLimitExceededError({
    reason: 'max-queued',
    message: `The queue is full: maxQueued is ${maxQueued}`,
  });

export const waitTooLong = ({ facts }: Call, hold?: Hold) =>
  new RateLimitExceededError({
    ...hold,
    reason: 'max-wait',
    message: `The request cannot be sent within maxWaitMs (${facts.maxWaitMs})`,
  });

/** The error for a wait that is known not to be worth starting, if this is one. */
export function rejectionOf(call: Call, hold: Hold, maxPauseMs: number, now: number): Error | undefined {
  const { reason, delayMs, rateLimitInfo } = hold;
  if (reason === COST_OVER_LIMIT) {
    const message = `The request costs more than the whole limit of ${rateLimitInfo?.quota} ${rateLimitInfo?.quotaUnit}`;
    return new RateLimitExceededError({ ...hold, message });
  }
  if (reason === REFUSED) {
    const message = 'The server refuses every request, and waiting has not helped';
    return new RateLimitExceededError({ ...hold, message, cause: call.key.lastRefusal?.error });
  }
  if (hold.stated && delayMs > maxPauseMs) {
    const message = `The server asks for a pause longer than maxPauseMs (${maxPauseMs})`;
    return new RateLimitExceededError({ ...hold, reason: 'max-pause', message });
  }
  const { maxWaitMs } = call.facts;
  const tooLong = !maxWaitMs || now + delayMs > call.arrivedAt + maxWaitMs;
  return reason !== PENDING && tooLong ? waitTooLong(call, hold) : undefined;
}
