// All that stands between a request and the wire: the quota check, the wait, `beforeSend` and the charge.
import type { InternalAxiosRequestConfig } from 'axios';
import type { Core } from './core.js';
import { StoreError } from '../model/errors.js';
import type { Entry } from '../quota/ledger.js';
import type { Spend } from './quotas.js';
import { exceeded, retryTime } from '../quota/usage.js';
import type { Hold } from '../pacing/hold.js';
import { waitTooLong, type Job } from '../scheduling/job.js';
import { Slot } from '../scheduling/slot.js';
import { within } from '../util/timeout.js';
import { cancellable, cancellation, isCancelled } from './cancellation.js';
import type { Target } from './target.js';

export interface Request {
  core: Core;
  config: InternalAxiosRequestConfig;
  url: Target;
  job: Job;
  /** Its right to be sent, while it has one. */
  slot?: Slot;
  /** What it takes from its call quota, if it has one, and later the charge itself. */
  spend?: Spend;
  charge?: Entry;
}

/** Gets the request its slot and charges it. If it fails, the caller gives back whatever the request holds. */
export async function clear(request: Request): Promise<void> {
  const { core, job } = request;
  const { rules } = core.settings;
  const advice = job.untold && !job.forced && !rules.key.paced && core.scheduler.advice(job, job.arrivedAt);
  if (advice) await tell(request, advice, false);
  request.slot = core.scheduler.admit(job, performance.now());
  return clearInTurn(request);
}

/** Any step may send the request back to the queue: the store can refuse a slot, and a slot can go stale. */
async function clearInTurn(request: Request): Promise<void> {
  const { core, config, job } = request;
  for (let prepared = false; ;) {
    prepared &&= Boolean(request.slot);
    const slot = (request.slot ??= await wait(request));
    if (!slot.confirmed || (await cancellable(config, slot.confirmed))) {
      const { beforeSend } = core.settings;
      if (beforeSend && !prepared) {
        await cancellable(config, beforeSend(config));
        prepared = true;
        if (!job.forced) request.slot = core.scheduler.renew(slot);
        continue;
      }
      if (isCancelled(config)) throw cancellation(config);
      if (await charge(request)) return;
    }
    request.slot = undefined;
    void core.scheduler.release(slot);
  }
}

async function wait(request: Request): Promise<Slot> {
  const { core, config, job } = request;
  for (let checked = job.awaitsQuota; ;) {
    // A doomed call never queues, and one that is doomed while it waits is recalled.
    const check = request.spend && !checked && core.quotas.submit('check', currentSpend(request));
    if (check) judge(request, await cancellable(config, check));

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
async function charge(request: Request): Promise<boolean> {
  const { core, config, slot, spend } = request;
  if (!spend) return true;
  // The store has had its one timeout for this request.
  if (slot?.failure) throw new StoreError(slot.failure.cause);
  const entry = core.quotas.submit('charge', currentSpend(request));
  try {
    request.charge = await cancellable(config, entry);
  } catch (error) {
    void core.quotas.refund(request.spend!, entry);
    throw error;
  }
  return judge(request, request.charge);
}

/** Whether the quota covers the request. If not, it is set to wait for the reset, or this throws. */
function judge({ core, job, spend }: Request, entry: Entry): boolean {
  if (!entry.short.length) {
    const emptied = entry.limits.some(
      ({ maxCount }, index) => entry.counters[index]!.count + entry.amounts[index]! > maxCount,
    );
    if (entry.kind === 'charge') core.scheduler.charged(job, emptied);
    return true;
  }
  const retryAt = job.forced ? undefined : retryTime(entry);
  if (!retryAt) throw exceeded(spend!.quotaKey, entry);
  core.scheduler.awaitQuota(job, retryAt);
  return false;
}
