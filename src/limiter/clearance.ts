// All that stands between an attempt and the wire: the quota check, the wait, `beforeSend` and the charge.
import { StoreError, StoreTimeout } from '../model/errors.js';
import { holdFor, MAX_BACKOFF_MS, PAUSED, PENDING, type Hold } from '../pacing/hold.js';
import type { Entry } from '../quota/ledger.js';
import { exceeded, isEmptied, retryTime } from '../quota/usage.js';
import { rejection, waitTooLong } from '../scheduling/job.js';
import { Permit } from '../scheduling/permit.js';
import { within } from '../util/timeout.js';
import { cancellable, cancellation, isCancelled } from './cancellation.js';
import { partition, type Request } from './request.js';

/** What `beforeSend` has done is done again if the request has had to wait this long since. */
const PREPARED_MS = 1000;

/**
 * Gets the request its permit and charges it. Any step may send it back to the queue: the store can deny
 * a permit, and a permit can go stale. If this fails, the caller is to `withdraw` the request.
 */
export async function clear(request: Request): Promise<void> {
  const { core, wire, job } = request;
  const { scheduler } = core;
  const advice =
    job.untold &&
    !job.forced &&
    !core.settings.rules.key.paced &&
    scheduler.admission.advice(job, performance.now());
  if (advice) await tell(request, advice, false);
  request.permit = scheduler.admit(job);

  for (let preparedAt = -Infinity; ;) {
    if (!request.permit) {
      request.permit = await wait(request);
      if (performance.now() - preparedAt > PREPARED_MS) preparedAt = -Infinity;
    }
    const { permit } = request;
    const { beforeSend } = core.settings;
    if (permit.confirmed && !(await onStore(request, permit.confirmed))) {
      giveBack(request);
    } else if (beforeSend && preparedAt === -Infinity) {
      await core.preparations.run(request, 'beforeSend', () =>
        runHook(request, () => beforeSend(wire.config)),
      );
      preparedAt = performance.now();
      if (request.permit && !job.forced) request.permit = scheduler.renew(request.permit);
    } else if (!request.spends.length || (await charge(request, permit))) {
      return;
    }
  }
}

/** Undoes an attempt that never reached the server. It never rejects, and resolves once a store has the news. */
export async function withdraw(request: Request): Promise<void> {
  const { core, permit, charge } = request;
  request.permit = request.charge = undefined;
  charge?.close?.();
  await Promise.all([
    permit && core.scheduler.giveBack(permit),
    charge && core.quotas.correct(charge.made, 0),
  ]);
}

const giveBack = (request: Request) => void withdraw(request);

async function wait(request: Request): Promise<Permit> {
  const { core, job } = request;
  for (let check = job.awaitedQuota === undefined; ;) {
    // A doomed call never queues, and one that is doomed while it waits is recalled.
    if (check && request.spends.length) await checkQuotas(request);

    if (job.mustFollow()) await follow(request);
    partition(request, job.key.vendor);
    const waiter = core.scheduler.wait(job);
    const watch = waiter.gone ? undefined : core.preparations.watch(job);
    try {
      const result = await bounded(request, waiter.result, waiter.gone);
      if (result instanceof Permit) return (reprice(request), result);
      check = result === 'recalled' && job.awaitedQuota === undefined;
      if (result !== 'recalled') await tell(request, result, true);
    } catch (error) {
      // Timeouts and signals end our wait, but leave the waiter in the queue.
      core.scheduler.abandon(waiter);
      throw error;
    } finally {
      watch?.clear();
    }
  }
}

/** Throws if a quota cannot cover the request, or sets it to wait for the reset. */
export async function checkQuotas(request: Request): Promise<void> {
  const denied = await onStore(request, request.core.quotas.check(reprice(request)));
  if (denied) deny(request, denied);
}

/** Has a write wait for those before it, and a repeat of a refused GET go to wait with that. */
async function follow(request: Request): Promise<void> {
  const { writes, repeats } = request.core;
  request.job.repeats ??= repeats.awaitedBy(request);
  if (!writes.holds(request)) return;
  const reason = writes.isSerial(request) ? PAUSED : PENDING;
  await announce(request, holdFor(reason, 0));
  while (writes.holds(request)) await waitAside(request, reason, writes.turn(request));
  // Its caller gets the refusal instead of this error.
  if (writes.isOvertaken(request)) throw new Error('A later write has been carried out');
}

/** Does for a wait outside the queue what the queue does for its own: throws if it is not allowed, and tells `onThrottling`. */
export async function announce(request: Request, hold: Hold): Promise<void> {
  const { core, job } = request;
  const error = rejection(job, hold, core.settings.maxPauseMs, performance.now());
  if (error) throw error;
  if (job.untold && hold.reason !== PENDING) await tell(request, hold, true);
}

export const waitAside = (request: Request, reason: string, work: Promise<void>, until?: number) =>
  request.job.key.waitOn(reason, bounded(request, work), until);

/** Waits for `work`, within `maxWaitMs`. A limit of 0 rejects throttling, which the queue sees to, and lets a probe's hold pass. */
function bounded<T>({ job, wire }: Request, work: Promise<T>, done = false): T | Promise<T> {
  const leftMs = job.maxWaitMs && !done ? job.arrivedAt + job.maxWaitMs - performance.now() : Infinity;
  return within(cancellable(wire, work), leftMs, () => waitTooLong(job));
}

async function tell(
  request: Request,
  { delayMs, reason, rateLimitInfo }: Hold,
  enforced: boolean,
): Promise<void> {
  const { core, job } = request;
  const event = { delayMs: Math.ceil(delayMs), reason, rateLimitInfo, ...job.context, enforced };
  job.untold = false;
  try {
    const hook = () => runHook(request, () => core.settings.onThrottling?.(event));
    // A call that keeps the one slot may have to lend it to a request that its hook makes.
    if (core.scheduler.admission.keeper === job) await core.preparations.run(request, 'onThrottling', hook);
    else await job.key.waitOn('onThrottling', hook());
  } finally {
    core.scheduler.admission.hookWaits = !request.vetoed;
  }
}

async function runHook(request: Request, hook: () => unknown): Promise<void> {
  try {
    await cancellable(request.wire, hook());
  } catch (error) {
    request.vetoed = true;
    throw error;
  }
}

const onStore = <T>({ core, job, wire }: Request, work: Promise<T>) =>
  core.settings.store ? job.key.waitOn('store', cancellable(wire, work)) : work;

/** The limits may have changed while the request waited. */
function reprice(request: Request) {
  const { core, job, cost, spends } = request;
  return spends.length ? (request.spends = core.quotas.price(job.quotaKeys, cost)) : spends;
}

/** Charges the request's quotas. If it cannot yet, it gives back the permit, and says so. */
async function charge(request: Request, permit: Permit): Promise<boolean> {
  const { core, wire, job } = request;
  const { quotas, overruns, scheduler } = core;
  if (isCancelled(wire)) throw cancellation(wire);
  // The store has had its one timeout for this request.
  if (permit.failure?.cause instanceof StoreTimeout) throw new StoreError(permit.failure.cause);

  const learnsCosts = core.settings.actualCost && !job.forced;
  const crowded = learnsCosts && overruns.crowded(job.quotaKeys);
  if (crowded) {
    giveBack(request);
    await job.key.waitOn(
      'quota',
      within(bounded(request, crowded), 2 * MAX_BACKOFF_MS, () => undefined),
    );
    return false;
  }

  const own: Request['charge'] = (request.charge = {
    made: [],
    close: learnsCosts ? overruns.open(job.quotaKeys) : undefined,
  });
  const charging = quotas.charge(request.spends);
  // A call that is cancelled meanwhile has gone by the time that there is something to refund.
  charging.then(
    ({ made }) => (request.charge === own ? (own.made = made) : quotas.correct(made, 0)),
    () => {},
  );
  const { made, denied } = await onStore(request, charging);
  if (denied) {
    deny(request, denied);
    giveBack(request);
    return false;
  }
  scheduler.quotaWaits.end(job);
  for (const entry of made) {
    if (isEmptied(entry)) scheduler.recallFor(entry.quotaKey);
    if (core.settings.limits)
      core.lastCharged.set(entry.quotaKey, { stateKey: job.key.name, host: job.host });
  }
  return true;
}

/** Sets the request to wait for the reset of a quota that cannot cover it, or throws. */
function deny({ core, job }: Request, entry: Entry): void {
  const retryAt = job.forced ? undefined : retryTime(entry);
  if (!retryAt) throw exceeded(entry);
  core.scheduler.quotaWaits.close(job, entry.quotaKey, retryAt);
}
