// All that stands between an attempt and the wire: the quota check, the wait, `beforeSend` and the charge.
import { StoreError } from '../model/errors.js';
import type { Hold } from '../pacing/hold.js';
import type { Call } from '../scheduling/call.js';
import { waitTooLong } from '../scheduling/rejections.js';
import { within } from '../util/timeout.js';
import { cancellable, throwIfCancelled } from './cancellation.js';
import type { Core } from './core.js';

/** A permit that a hook has held for longer than this is taken anew. */
const STALE_MS = 20;

/** Wraps what a user's hook has thrown, which rejects the call even if it has been refused. */
export class Veto extends Error {}

/**
 * Gets the call its permit and charges it. Any step may send it back to the queue: the store can deny
 * a permit, and a permit can go stale. If this fails, the caller is to `withdraw` the call.
 */
export async function clear(core: Core, call: Call): Promise<void> {
  const { scheduler, charges } = core;
  const { admission } = scheduler;
  const { facts } = call;
  const isAdvisory = !core.settings.rules.key.paced && !facts.forced && admission.mustTell(call);
  const advice = isAdvisory && admission.advice(call, performance.now());
  if (advice) await tell(core, call, advice, false);
  scheduler.admit(call);

  for (let isPrepared = false; ;) {
    core.closing.throwIfClosed();
    const permit = admission.permitOf(call);
    if (!permit) {
      await wait(core, call);
      isPrepared = false;
    } else if (permit.confirmed) {
      await onStore(core, call, permit.confirmed);
    } else if (permit.isDenied) {
      void scheduler.giveBack(call);
    } else if (core.settings.beforeSend && !isPrepared) {
      await prepare(core, call);
      isPrepared = true;
    } else {
      if (!facts.quotaKeys.length) return;
      throwIfCancelled(facts);
      // The store has had its one timeout for this call.
      if (permit.timeout) throw new StoreError(permit.timeout);
      if (await onStore(core, call, charges.charge(call))) return;
      void withdraw(core, call);
    }
  }
}

/** Undoes an attempt that never reached the server. It never rejects, and resolves once a store has the news. */
export async function withdraw({ scheduler, charges, closing }: Core, call: Call): Promise<void> {
  closing.begin();
  scheduler.queue.remove(call);
  await Promise.all([scheduler.giveBack(call), charges.correct(call, 0)]);
  closing.end();
}

/** One spell in the queue. A `maxWaitMs` of 0 rejects throttling, which the queue sees to, and lets a probe's hold pass. */
async function wait(core: Core, call: Call): Promise<void> {
  const { queue } = core.scheduler;
  const { facts } = call;
  if (facts.quotaKeys.length) await onStore(core, call, core.charges.check(call));
  const turn = queue.wait(call);
  const isBounded = facts.maxWaitMs > 0 && queue.has(call);
  const leftMs = isBounded ? call.arrivedAt + facts.maxWaitMs - performance.now() : Infinity;
  const hold = await within(core.closing.interruptible(cancellable(facts, turn)), leftMs, () =>
    waitTooLong(call),
  );
  if (hold) await tell(core, call, hold, true);
}

async function prepare(core: Core, call: Call): Promise<void> {
  const { scheduler, preparations } = core;
  const { key, facts } = call;
  const startedAt = performance.now();
  const hook = () => runHook(core, call, () => preparations.prepare(call));
  await call.during('beforeSend', preparations.hold(call, hook));
  const isStale = performance.now() - startedAt >= STALE_MS || (key.lastRefusal?.at ?? -Infinity) > startedAt;
  if (isStale && !facts.forced && scheduler.admission.permitOf(call)) scheduler.renew(call);
}

async function tell(core: Core, call: Call, hold: Hold, enforced: boolean): Promise<void> {
  const { admission } = core.scheduler;
  const { delayMs, reason, rateLimitInfo } = hold;
  const event = { delayMs: Math.ceil(delayMs), reason, rateLimitInfo, ...call.context, enforced };
  const hook = () => runHook(core, call, () => core.settings.onThrottling?.(event));
  call.markTold();
  try {
    await call.during(
      'onThrottling',
      admission.keepsSlot(call) ? core.preparations.hold(call, hook) : hook(),
    );
    admission.noteHook(true);
  } catch (error) {
    admission.noteHook(false);
    throw error;
  }
}

function runHook({ closing }: Core, { facts }: Call, hook: () => unknown): Promise<void> {
  async function run() {
    try {
      await cancellable(facts, hook());
    } catch (cause) {
      throw new Veto('', { cause });
    }
  }
  return closing.interruptible(run());
}

const onStore = <T>({ settings }: Core, call: Call, work: Promise<T>) =>
  settings.store ? call.during('store', cancellable(call.facts, work)) : work;
