// A request on its arrival: checked, priced, and given its key and route.
import { vendorNamed } from '../headers/vendors.js';
import { partitioned } from '../pacing/routes.js';
import type { Entry } from '../quota/ledger.js';
import { checkCost, checkQuotaKey, type Cost, type Spend } from '../quota/pricing.js';
import type { Job } from '../scheduling/job.js';
import type { Permit } from '../scheduling/permit.js';
import type { Core } from './core.js';
import { checkRequestOptions, type Settings } from './settings.js';
import { stateKeyOf, targetOf, type Target } from './target.js';
import type { Wire } from './wire.js';

/** A request from its arrival to its end, through all its attempts. */
export interface Request {
  core: Core;
  wire: Wire;
  url: Target;
  job: Job;
  cost?: Cost;
  /** What it takes from its call quotas. */
  spends: Spend[];
  /** What the present attempt holds: its right to be sent, and its charge. */
  permit?: Permit;
  charge?: { made: Entry[]; close?: (made?: Entry[], corrected?: Entry[]) => void };
  attempts: number;
  /** How long it has waited by itself after its refusals. */
  backedOffMs: number;
  /** Of a GET: its headers as it was made, and the name that it shares with its repeats. */
  headers?: object;
  name?: string;
  /** Where its last answer was recorded, if a redirect led to another key than the one that admits it. */
  hop?: Pick<Job, 'key' | 'route'>;
  /** One of the user's hooks has rejected it. */
  vetoed?: boolean;
}

/** Throws if the request's own settings are wrong. Otherwise it is counted in, and needs one `leave`. */
export function arrive(core: Core, wire: Wire): Request {
  const { settings, scheduler, quotas } = core;
  const { config } = wire;
  const { rateLimit, quotaKey, quotaCost, method = 'get' } = config;
  const own = rateLimit || undefined;
  if (own) checkRequestOptions(own);
  if (quotaCost != null) checkCost(quotaCost, 'quotaCost');
  if (quotaKey != null) checkQuotaKey(quotaKey, 'quotaKey');
  const cost = quotaCost ?? costFrom(settings, 'estimateCost', () => settings.estimateCost?.(config));
  const quotaKeys = quotaKey == null ? [] : [...new Set([quotaKey].flat())];
  const spends = quotaKeys.length ? quotas.price(quotaKeys, cost) : [];

  const url = targetOf(config);
  const key = scheduler.keys.use(stateKeyOf(config, url, settings));
  const isSerial = settings.maxConcurrent === 1;
  const job: Job = {
    key,
    host: url.host,
    route: key.routeNames.of(method, url.path),
    amounts: typeof cost === 'object' ? cost : undefined,
    context: { requestUri: url.origin + url.path, stateKey: key.name },
    priority: own?.priority ?? 0,
    group: `${own?.priority ?? 0} ${own?.group ?? ''}`,
    round: -1,
    order: scheduler.arrive(key),
    forced: rateLimit === false,
    arrivedAt: performance.now(),
    maxWaitMs: own?.maxWaitMs ?? settings.maxWaitMs,
    untold: settings.onThrottling !== undefined,
    ramped: scheduler.bursts.add(key),
    // With one slot the queue keeps the order, as long as no write can pass another.
    lane: isSerial && method !== 'get' ? 'writes' : undefined,
    mustFollow: () => core.writes.holds(request) || core.repeats.awaitedBy(request) !== undefined,
    quotaKeys,
  };
  const headers = method === 'get' && !isSerial ? { ...config.headers } : undefined;
  const request: Request = { core, wire, url, job, cost, spends, headers, attempts: 0, backedOffMs: 0 };
  if (!isSerial) core.writes.arrive(request);
  partition(request, key.vendor);
  return request;
}

export function leave(request: Request): void {
  request.core.writes.leave(request);
  request.core.scheduler.leave(request.job);
}

/** Narrows the request's route to its model or channel, once the vendor is known to have budgets for each. */
export function partition({ job, url, wire }: Request, vendor: string | undefined): void {
  if (job.route.partition === undefined)
    job.route = partitioned(job.route, vendorNamed(vendor)?.partition?.(url.path, wire.config.data));
}

/** What a hook says that a call costs. If it throws or returns nonsense, that goes to `onError`. */
export function costFrom({ onError }: Settings, name: string, hook: () => unknown): Cost | undefined {
  try {
    const cost = hook() ?? undefined;
    if (cost instanceof Promise) void cost.catch(onError);
    if (cost !== undefined) checkCost(cost, `the result of ${name}`);
    return cost as Cost | undefined;
  } catch (error) {
    return void onError(error);
  }
}
