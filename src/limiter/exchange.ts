import { StoreError, unsent } from '../model/errors.js';
import { tightest } from '../model/info.js';
import type { Outcome } from '../pacing/flights.js';
import { cancellation, isCancelled } from './cancellation.js';
import { clear, type Request } from './clearance.js';
import type { Core } from './core.js';
import { lowEvents, notify, type Notices } from './notices.js';
import { checkCost } from './quotas.js';
import { outcomeOf } from './reading.js';
import { checkRequestOptions } from './settings.js';
import { stateKeyOf, targetOf } from './target.js';
import type { Answer, Wire } from './wire.js';

/** Admits, sends and settles one call. The notices are for the caller to fire. */
export async function exchange<A extends Answer>(
  core: Core,
  wire: Wire<A>,
): Promise<{ answer: A; notices?: Notices }> {
  const { config } = wire;
  let request: Request | undefined;
  try {
    await clear((request = arrive(core, config)));
    // Nothing may be awaited from here to the wire. The http adapter would send a request that is already aborted.
    if (isCancelled(config)) throw cancellation(config);
  } catch (error) {
    const released = request && withdraw(request);
    // The caller may close the store as soon as it hears, so our last write comes first, if it can wait.
    if (released && !isCancelled(config) && !(error instanceof StoreError)) await released;
    throw unsent(error, config);
  }

  let answer: A;
  try {
    answer = await wire.send();
  } catch (error) {
    const notices = await settle(request, undefined);
    if (notices) await notify(core.settings, notices);
    throw error;
  }
  if (!answer.cached) return { answer, notices: await settle(request, answer) };
  await withdraw(request);
  return { answer };
}

/** Records how a request ended and releases its slot. */
async function settle(request: Request, answer: Answer | undefined): Promise<Notices | undefined> {
  const { core, job, spend, charge } = request;
  const { settings, scheduler } = core;
  const response = answer?.response;
  const listening = settings.onRateLimitInfo ?? settings.onQuotaLow;
  if (listening ?? settings.isRateLimited) await answer?.parse();
  const outcome = outcomeOf(response, settings);
  const { limits } = outcome;
  const rateLimitInfo = tightest(limits, (limit) => limit.quota);
  if (rateLimitInfo) response!.rateLimit = rateLimitInfo;

  const moved =
    answer?.finalUrl && (rateLimitInfo ?? outcome.refused) ? lastHop(request, answer.finalUrl) : undefined;
  const { crossed, writes } = scheduler.finish(
    request.slot!,
    moved ? { status: 302, limits: [], refused: false, jitter: 0 } : outcome,
  );
  if (moved) writes.push(overhear(request, moved, outcome));
  scheduler.leave(job);
  await Promise.all(writes);

  const { requestUri, stateKey } = moved ?? job.context;
  return (
    listening && {
      info: rateLimitInfo && { rateLimitInfo, limits, requestUri, stateKey, response: response! },
      low: [
        ...lowEvents(limits, crossed, requestUri, settings),
        ...(charge ? core.quotas.lowEvents(spend!.quotaKey, charge, requestUri) : []),
      ],
    }
  );
}

function arrive(core: Core, config: Wire['config']): Request {
  const { settings, scheduler, quotas } = core;
  const { rateLimit, quotaKey, quotaCost = null, method = 'get' } = config;
  const own = rateLimit || undefined;
  if (own) checkRequestOptions(own);
  if (quotaCost !== null) checkCost(quotaCost, 'quotaCost');
  const spend = quotaKey == null ? undefined : quotas.price(quotaKey, quotaCost ?? undefined);

  const url = targetOf(config);
  const { path } = url;
  const now = performance.now();
  const key = scheduler.keys.use(stateKeyOf(config, url, settings), now);
  const job = {
    count: 1,
    amounts: quotaCost && typeof quotaCost === 'object' ? quotaCost : undefined,
    route: key.routes.of(method, path),
    key,
    context: { requestUri: url.origin + path, stateKey: key.name },
    priority: own?.priority ?? 0,
    forced: rateLimit === false,
    order: scheduler.arrive(key),
    arrivedAt: now,
    maxWaitMs: own?.maxWaitMs ?? settings.maxWaitMs,
    untold: settings.onThrottling !== undefined,
    quotaKey: spend?.quotaKey,
    awaitsQuota: false,
  };
  return { core, config, url, job, slot: undefined, spend, charge: undefined };
}

/** Undoes a request that never reached the wire. What it returns resolves once a store knows that the slot is free. */
function withdraw({ core, job, slot, spend, charge }: Request): Promise<void> | undefined {
  const released = slot && core.scheduler.release(slot);
  if (spend && charge) void core.quotas.refund(spend, charge);
  core.scheduler.leave(job);
  return released;
}

/** After a redirect the headers belong to the last host, which was not shown our credentials. */
function lastHop({ core, config, url, job }: Request, finalUrl: string) {
  const last = targetOf({ url: finalUrl });
  if (last.host === url.host || !/^https?:/.test(finalUrl)) return undefined;
  try {
    const stateKey = stateKeyOf(
      { ...config, url: last.origin + last.path, baseURL: undefined },
      last,
      core.settings,
      true,
    );
    return stateKey === job.key.name
      ? undefined
      : { stateKey, path: last.path, requestUri: last.origin + last.path };
  } catch (error) {
    return void core.settings.onError(error);
  }
}

/** Records an answer under a key that did not admit its request. */
async function overhear(
  { core: { scheduler }, job }: Request,
  hop: { stateKey: string; path: string },
  outcome: Outcome,
): Promise<unknown> {
  const now = performance.now();
  const key = scheduler.keys.use(hop.stateKey, now);
  const visit = {
    ...job,
    key,
    route: key.routes.of('get', hop.path),
    amounts: { requests: 0 },
    forced: true,
    order: scheduler.arrive(key),
  };
  const slot = scheduler.take(visit, now);
  await slot.confirmed;
  const { writes } = scheduler.finish(slot, outcome);
  scheduler.leave(visit);
  return Promise.all(writes);
}
