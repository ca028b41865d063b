import type { Amounts } from '../model/cost.js';
import { RateLimitExceededError } from '../model/errors.js';
import type { ThrottlingContext } from '../pacing/algorithms.js';
import { COST_OVER_LIMIT, PENDING, REFUSED, type Hold } from '../pacing/hold.js';
import type { Refused } from '../pacing/refusals/patience.js';
import type { Route } from '../pacing/routes.js';
import type { Key } from './key.js';

/** A call's place: higher priority first, then the groups in turn, then first come. */
export interface Rank {
  priority: number;
  /** Each group has one call in each round. */
  round: number;
  order: number;
}

/** The calls that a job waits with. */
export interface Company {
  /** How many wait on its key, itself included. */
  backlog: number;
  /** Whether its lane is a backlog, and when the newest call in it that was never refused arrived. */
  ramped: boolean;
  untriedAt?: number;
}

/** The company of a job that has not had to queue. */
export const alone = ({ ramped, refused, arrivedAt }: Job): Company => ({
  backlog: 1,
  ramped,
  untriedAt: refused ? undefined : arrivedAt,
});

/** The wait of a GET that was refused: its end, and when a repeat may go, on the clock of its key. Its repeats have a lane of their own. */
export interface RefusedRead {
  until: number;
  testAt: number;
  lane: string;
}

/** A request as the scheduler sees it, from its arrival to its end, through all its attempts. */
export interface Job extends Rank {
  key: Key;
  host: string;
  route: Route;
  amounts?: Amounts;
  context: ThrottlingContext;
  /** Its group, within its priority. */
  group: string;
  /** It skips all waiting, though it is counted like any other. */
  forced: boolean;
  /** When it arrived, moved up by the time that its attempts have spent on the wire. */
  arrivedAt: number;
  maxWaitMs: number;
  /** Whether its caller has yet to hear, through `onThrottling`, that it is throttled. */
  untold: boolean;
  /** Its refusals so far, if it has had any. */
  refused?: Refused;
  /** The refused GET that it repeats, and waits with. */
  repeats?: RefusedRead;
  /** It is part of a backlog: one of many that were made at once, or held by a limit. */
  ramped: boolean;
  /** The lane in which it waits, if that is not its route's. */
  lane?: string;
  /** Whether it has to wait for another call to the same URL, and so leave its place. */
  mustFollow(): boolean;
  /** The call quotas that it will charge, and the one whose reset it has had to wait for. */
  quotaKeys: string[];
  awaitedQuota?: string;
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
export function rejection(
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
  if (reason === REFUSED) {
    const message = 'The server refuses every request, and waiting has not helped';
    return new RateLimitExceededError({ ...hold, message, cause: job.key.lastRefusal });
  }
  if (hold.stated && delayMs > maxPauseMs) {
    const message = `The server asks for a pause longer than maxPauseMs (${maxPauseMs})`;
    return new RateLimitExceededError({ ...hold, reason: 'max-pause', message });
  }
  const tooLong = !job.maxWaitMs || now + delayMs > job.arrivedAt + job.maxWaitMs;
  return reason !== PENDING && tooLong ? waitTooLong(job, hold) : undefined;
}
