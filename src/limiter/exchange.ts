// One call from its arrival to its last answer: clear, send, settle, and after a refusal the same again.
import {
  isUnreached,
  QuotaExceededError,
  RateLimitExceededError,
  StoreError,
  unsent,
} from '../model/errors.js';
import { isEmpty } from '../headers/refusal.js';
import type { Outcome, Verdict } from '../model/outcome.js';
import { backoff } from '../pacing/refusals/patience.js';
import { checkCost, checkQuotaKey } from '../quota/pricing.js';
import type { Call } from '../scheduling/call.js';
import { narrate, routeLabel } from '../scheduling/narration.js';
import { GivenUp } from './back-offs.js';
import { isCancelled, throwIfCancelled } from './cancellation.js';
import { clear, Veto, withdraw } from './clearance.js';
import type { Core } from './core.js';
import { notify, type Notices } from './notices.js';
import { costFrom, outcomeOf } from './reading.js';
import { checkRequestOptions } from './settings.js';
import { settle } from './settlement.js';
import { stateKeyOf, targetOf } from './target.js';
import type { Answer, Wire } from './wire.js';

export interface Ending<A extends Answer> {
  answer: A;
  /** The callbacks that are still to be fired for it. */
  notices?: Notices;
  /** It is a refusal that waiting has not mended, or cannot. */
  givenUp?: boolean;
}

const SAFE = ['get', 'head', 'options', 'trace'];
const IDEMPOTENT = [...SAFE, 'put', 'delete'];

/** Resolves with the answer that the caller is to see, whatever its status. Rejects if there is none. */
export async function exchange<A extends Answer>(core: Core, wire: Wire<A>): Promise<Ending<A>> {
  const { scheduler, writes, repeats, preparations, charges, closing, totals } = core;
  const call = arrive(core, wire);
  closing.begin();
  try {
    for (let refused: A | undefined; ;) {
      try {
        await clear(core, call);
        // Nothing may be awaited from here to the wire, since the http adapter would send a request that is already aborted.
        throwIfCancelled(wire);
      } catch (error) {
        const withdrawn = withdraw(core, call);
        // The caller may close the store as soon as it hears, so our last write comes first, if it can wait.
        if (!isCancelled(wire) && !(error instanceof StoreError)) await withdrawn;
        if (error instanceof GivenUp) repeats.release(call);
        // Our errors say that nothing was sent, so a call that cannot go again ends with the server's own refusal.
        if (refused && !(error instanceof Veto) && !isCancelled(wire))
          return await giveUp(call, refused, error);
        refused?.stream?.discard();
        throw unsent(error instanceof Veto ? error.cause : error, wire.config);
      }
      refused?.stream?.discard();

      const { ending, resend } = await attempt(core, call, wire);
      if (!resend) return ending;
      refused = ending.answer;
      const notified = ending.notices && notify(core.settings, ending.notices);
      // A callback may make a request, which would wait for the slot that this call keeps.
      if (notified && !scheduler.admission.keepsSlot(call)) await notified;
    }
  } finally {
    for (const part of [writes, repeats, preparations, charges, scheduler]) part.leave(call);
    totals.waitedMs += call.waitedMs;
    closing.end();
  }
}

/** Reads a request, and counts it in. It throws if the request's own settings are wrong. */
function arrive({ settings, scheduler, writes, repeats, preparations, charges }: Core, wire: Wire): Call {
  const { config, broken } = wire;
  const { rateLimit, quotaKey, quotaCost } = config;
  try {
    const own = rateLimit || undefined;
    if (own) checkRequestOptions(own);
    if (quotaCost != null) checkCost(quotaCost, 'quotaCost');
    if (quotaKey != null) checkQuotaKey(quotaKey, 'quotaKey');
    const cost = quotaCost ?? costFrom(settings, 'estimateCost', () => settings.estimateCost?.(config));
    const quotaKeys = quotaKey == null ? [] : [...new Set([quotaKey].flat())];
    if (quotaKeys.length) charges.quotas.price(quotaKeys, cost);

    const url = targetOf(config);
    const call = scheduler.arrive(stateKeyOf(config, url, settings), {
      config,
      broken,
      url,
      cost,
      quotaKeys,
      priority: own?.priority ?? 0,
      group: own?.group ?? '',
      maxWaitMs: own?.maxWaitMs ?? settings.maxWaitMs,
      forced: rateLimit === false,
    });
    writes.arrive(call);
    if (!scheduler.admission.isSerial) repeats.arrive(call);
    preparations.arrive(call);
    return call;
  } catch (error) {
    throw unsent(error, config);
  }
}

/** Sends a call that has been cleared, and settles it. */
async function attempt<A extends Answer>(core: Core, call: Call, wire: Wire<A>) {
  const sentAt = performance.now();
  call.markSent(sentAt);
  core.totals.sent++;
  core.preparations.send(call);
  core.writes.send(call);

  let answer: A;
  try {
    answer = await wire.send();
  } catch (error) {
    const outcome = isUnreached(error) ? undefined : { limits: [], jitter: Math.random() };
    const { notices } = await settle(core, call, undefined, outcome);
    if (notices) await notify(core.settings, notices);
    throw error;
  }
  const { response } = answer;
  response.throttling = { waitedMs: call.waitedMs, attempts: call.attempts };
  if (answer.cached) {
    core.totals.sent--;
    await withdraw(core, call);
    return { ending: { answer } };
  }

  const tookMs = performance.now() - sentAt;
  const outcome = await outcomeOf(call, answer, tookMs, core.settings);
  const { refusal } = outcome;
  const resend = refusal && mayResend(core, call, wire, answer, refusal);
  if (refusal) holdFollowers(core, call, answer, outcome, refusal);
  else core.repeats.accept(call, sentAt);
  if (resend) core.scheduler.admission.keepSlot(call);
  const { notices, refused, key, route } = await settle(core, call, answer, outcome);
  if (!refusal) return { ending: { answer, notices } };

  core.totals.refused++;
  const retryAt = retryTimeOf(outcome);
  if (retryAt) response.throttling.retryAt = retryAt;
  if (resend) {
    void answer.stream?.buffer();
    call.markRefused(refused!, tookMs);
    const news = `${response.status} on attempt ${call.attempts}; it will be sent again`;
    narrate(call.key, `${routeLabel(call.route.name)}: ${news}`);
    core.backOffs.start(call, { refusal, key, route });
  }
  const ending = { answer, notices, givenUp: refusal.final };
  if (!core.settings.onRefusal) return { ending, resend };
  const isQueued = Boolean(resend) && !core.closing.isClosed && !core.scheduler.admission.isDoomed(call);
  const event = { response, ...call.context, attempt: call.attempts, resend: isQueued };
  return { ending: { ...ending, notices: { ...notices, refusal: event } }, resend };
}

/** When a refusal says that its call may go: after its wait, or else when its empty budgets are back. */
function retryTimeOf({ refusal, limits }: Outcome): Date | undefined {
  const resetsMs = limits.filter(isEmpty).map(({ resetSeconds }) => 1000 * resetSeconds!);
  const waitMs = refusal!.retryAfterMs || Math.max(0, ...resetsMs);
  return waitMs && waitMs < 1e15 ? new Date(Date.now() + waitMs) : undefined;
}

/** Whether it is safe and wanted to send the call again. */
function mayResend({ settings }: Core, call: Call, wire: Wire, answer: Answer, refusal: Verdict): boolean {
  const { method, facts } = call;
  const isWanted = (facts.config.rateLimit || undefined)?.resend ?? settings.resend;
  if (!isWanted || facts.forced || !settings.enableProactiveThrottling) return false;
  if (!wire.replayable || refusal.final) return false;
  // The server may have carried it out, and refused only the GET that followed its redirect.
  if (!SAFE.includes(method) && answer.mayBeOfRedirect()) return false;
  return refusal.resend ?? IDEMPOTENT.includes(method);
}

/** Holds the calls that have to follow a refused one. That comes before it is settled, which lets others go. */
function holdFollowers(core: Core, call: Call, answer: Answer, { limits }: Outcome, refusal: Verdict): void {
  call.key.noteRefusal(answer.response);
  core.writes.refuse(call);
  // An empty budget holds the repeats itself.
  if (refusal.final || limits.some(({ remaining, quota }) => !remaining && quota !== 0)) return;
  const waitMs = refusal.retryAfterMs || backoff(0, 1);
  refusal.repeatsFrom = core.repeats.refuse(call, waitMs, core.settings.maxPauseMs);
}

/** `error` is why it cannot go again, which may know of a later time than its refusal does. */
async function giveUp<A extends Answer>({ key, route, attempts, waitedMs }: Call, answer: A, error: unknown) {
  narrate(key, `${routeLabel(route.name)}: giving up on a call after attempt ${attempts}`);
  const throttling = answer.response.throttling!;
  let retryAt = error instanceof RateLimitExceededError ? error.retryAt : undefined;
  if (error instanceof QuotaExceededError) retryAt = error.resetAt;
  if (retryAt && !(throttling.retryAt && throttling.retryAt > retryAt)) throttling.retryAt = retryAt;
  throttling.waitedMs = waitedMs;
  await answer.stream?.buffer();
  return { answer, givenUp: true };
}
