// All that stands between a request and the wire: the quota check, the wait, `beforeSend` and the charge.
import type { InternalAxiosRequestConfig } from 'axios';
import type { Core } from '../core.js';
import { RateLimitExceededError, StoreError } from '../errors.js';
import type { Entry } from '../quota/ledger.js';
import type { Spend } from '../quota/quotas.js';
import { exceeded, retryTime } from '../quota/usage.js';
import type { Hold } from '../throttling/hold.js';
import { waitTooLong, type Job } from '../throttling/job.js';
import { Slot } from '../throttling/slot.js';
import { within } from '../util/timeout.js';
import { cancellable, cancellation, isCancelled } from './cancellation.js';
import type { Target } from './target.js';

export interface Request {
  core: Core;
  config: InternalAxiosRequestConfig;
  url: Target;
  job: Job;
  /** What it takes from its call quota, if it has one, and later the charge itself. */
  spend?: Spend;
  charge?: Entry;
}

/** Resolves when the request may be sent, with its slot. If it rejects, nothing is held or charged. */
export async function clear(request: Request): Promise<Slot> {
  const { core, config, job, spend } = request;
  const { scheduler } = core;
  const forced = config.rateLimit === false;

  const advice =
    job.untold && !forced && !core.settings.rules.key.paced && scheduler.advice(job, job.arrivedAt);
  if (advice) await tell(request, advice, false);

  let slot = forced
    ? scheduler.take(job, job.arrivedAt, true)
    : scheduler.tryTake(job, advice ? performance.now() : job.arrivedAt);
  const { maxQueued } = core.settings;
  if (!slot && scheduler.queued > maxQueued) {
    throw new RateLimitExceededError({
      reason: 'max-queued',
      message: `The queue is full: maxQueued is ${maxQueued}`,
    });
  }

  for (let prepared = false; ;) {
    if (!slot) {
      slot = await wait(request);
      prepared = false;
    }
    try {
      if (!slot.confirmed || (await cancellable(config, slot.confirmed))) {
        const { beforeSend } = core.settings;
        if (beforeSend && !prepared) {
          await cancellable(config, beforeSend(config));
          prepared = true;
          if (!forced) slot = scheduler.renew(slot);
          continue;
        }
        if (isCancelled(config)) throw cancellation(config);
        const charged = !spend || charge(request, slot);
        if (charged === true || (await charged)) return slot;
      }
    } catch (error) {
      const released = slot && scheduler.release(slot);
      // The caller may close the store as soon as it hears, so our last write comes first, if it can wait.
      if (!isCancelled(config) && !(error instanceof StoreError)) await released;
      throw error;
    }
    void scheduler.release(slot);
    slot = undefined;
  }
}

async function wait(request: Request): Promise<Slot> {
  const { core, config, job } = request;
  for (let checked = job.awaitsQuota; ;) {
    // A doomed call never queues, and one that is doomed while it waits is recalled.
    const check = request.spend && !checked && core.quotas.submit('check', currentSpend(request));
    if (check) judge(request, check instanceof Promise ? await cancellable(config, check) : check);

    const waiter = core.scheduler.wait(job);
    // A limit of 0 refuses throttling, which the queue sees to, and lets a probe's hold pass.
    const leftMs =
      job.maxWaitMs && !waiter.gone ? job.arrivedAt + job.maxWaitMs - performance.now() : Infinity;
    let turn;
    try {
      turn = await cancellable(
        config,
        within(waiter.turn, leftMs, () => waitTooLong(job)),
      );
    } catch (error) {
      // p-timeout and signals end our wait, but leave the waiter in the queue.
      core.scheduler.abandon(waiter);
      throw error;
    }
    if (turn instanceof Slot) return turn;
    checked = turn !== 'recalled';
    if (turn !== 'recalled') await tell(request, turn, true);
  }
}

function tell(
  { core, config, job }: Request,
  { delayMs, reason, rateLimitInfo }: Hold,
  enforced: boolean,
): unknown {
  job.untold = false;
  return cancellable(
    config,
    core.settings.onThrottling?.({
      delayMs: Math.ceil(delayMs),
      reason,
      rateLimitInfo,
      ...job.context,
      enforced,
    }),
  );
}

/** What the request takes from its quota, priced anew if the options have changed since it arrived. */
function currentSpend(request: Request): Spend {
  const { core, config } = request;
  const { quotaKey, limits } = request.spend!;
  if (limits !== core.settings.quotas.get(quotaKey))
    request.spend = core.quotas.price(quotaKey, config.quotaCost ?? undefined);
  return request.spend!;
}

/** False if the request has to wait for its quota's reset. */
function charge(request: Request, slot: Slot): boolean | Promise<boolean> {
  const { core, config } = request;
  // The store has had its one timeout for this request.
  if (slot.failure) throw new StoreError(slot.failure.cause);
  const entry = core.quotas.submit('charge', currentSpend(request));
  if (!(entry instanceof Promise)) return judge(request, (request.charge = entry));
  return Promise.resolve(cancellable(config, entry)).then(
    (made) => judge(request, (request.charge = made)),
    (error) => {
      void core.quotas.refund(request.spend!, entry);
      throw error;
    },
  );
}

/** Whether the quota covers the request. If not, it is set to wait for the reset, or this throws. */
function judge({ core, config, job, spend }: Request, entry: Entry): boolean {
  if (!entry.short.length) {
    const emptied = entry.limits.some(
      ({ maxCount }, index) => entry.counters[index]!.count + entry.amounts[index]! > maxCount,
    );
    if (entry.kind === 'charge') core.scheduler.charged(job, emptied);
    return true;
  }
  const retryAt = config.rateLimit === false ? undefined : retryTime(entry);
  if (!retryAt) throw exceeded(spend!.quotaKey, entry);
  core.scheduler.awaitQuota(job, retryAt);
  return false;
}
