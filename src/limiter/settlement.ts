// The end of one attempt: what it cost, what its answer taught, and the callbacks that it has earned.
import { infoOf } from '../headers/parse.js';
import { REQUESTS, CONCURRENT, tightest } from '../model/info.js';
import type { Outcome } from '../model/outcome.js';
import type { Entry } from '../quota/ledger.js';
import type { Cost } from '../quota/pricing.js';
import type { Permit } from '../scheduling/permit.js';
import { Alarm } from '../util/alarm.js';
import { lowEvents, type Notices } from './notices.js';
import { costFrom, partition, type Request } from './request.js';
import type { Settings } from './settings.js';
import { stateKeyOf, targetOf } from './target.js';
import type { Answer } from './wire.js';

/** A body that no one has begun to read by then gives up its slot. */
const UNREAD_MS = 30_000;

/** Ends the request's permit. With no outcome, the attempt never reached the server. It never rejects. */
export async function settle(
  request: Request,
  answer: Answer | undefined,
  outcome: Outcome | undefined,
): Promise<Notices | undefined> {
  const { core, job } = request;
  const { settings, scheduler, quotas } = core;
  const permit = request.permit!;
  const entries = await correctCharge(request, answer, outcome);
  const limits = outcome?.limits.map(infoOf) ?? [];
  const rateLimitInfo = tightest(limits, (limit) => limit.quota);
  if (rateLimitInfo) answer!.response.rateLimit = rateLimitInfo;

  const hop =
    answer?.finalUrl && (rateLimitInfo ?? outcome?.refusal) ? lastHop(request, answer.finalUrl) : undefined;
  if (!hop) partition(request, outcome?.vendor);
  const { requestUri, stateKey } = hop || job.context;
  const notices = (settings.onRateLimitInfo ?? settings.onQuotaLow) && {
    info: rateLimitInfo && { rateLimitInfo, limits, requestUri, stateKey, response: answer!.response },
    low: [
      ...lowEvents(job, limits, requestUri, settings),
      ...entries.flatMap((entry) => quotas.lowEvents(entry, requestUri)),
    ],
  };

  const stream = !outcome?.refusal && capsConcurrency(settings) ? answer?.stream : undefined;
  request.permit = undefined;
  if (stream) holdSlot(request, permit, stream);
  else job.key.inFlight--;
  const written = scheduler.settle(
    permit,
    hop ? { status: 302, limits: [], jitter: 0 } : outcome,
    Boolean(stream),
  );
  request.hop = undefined;
  const settled = hop ? await overhear(request, hop, outcome!) : permit;
  if (written) await written;
  job.refused = settled.refused ?? job.refused;
  return notices;
}

/** Replaces the reserved amounts by the true ones. A refused attempt counts as a request, and as nothing else. */
async function correctCharge(
  request: Request,
  answer: Answer | undefined,
  outcome: Outcome | undefined,
): Promise<Entry[]> {
  const { core, charge, spends, job } = request;
  const { settings, quotas } = core;
  let cost: Cost | undefined;
  if (outcome?.refusal) {
    const units = [
      ...spends.flatMap(({ limits }) => limits.map(({ unit }) => unit)),
      ...Object.keys(job.amounts ?? {}),
    ];
    cost = Object.fromEntries(units.flatMap((unit) => (unit === REQUESTS ? [] : [[unit, 0]])));
  } else if (answer && settings.actualCost) {
    cost = costFrom(settings, 'actualCost', () => settings.actualCost!(answer.response));
  }
  if (typeof cost === 'object') outcome!.amounts = cost;
  if (!charge) return [];

  request.charge = undefined;
  const corrected = cost === undefined ? undefined : await quotas.correct(charge.made, cost);
  charge.close?.(charge.made, outcome?.refusal ? undefined : corrected);
  return corrected ?? charge.made;
}

const capsConcurrency = ({ maxConcurrent, limits }: Settings) =>
  maxConcurrent < Infinity || limits?.some(({ unit }) => unit === CONCURRENT);

/** A call stays in flight until its body has ended. */
function holdSlot(
  { core: { scheduler }, job }: Request,
  permit: Permit,
  stream: NonNullable<Answer['stream']>,
): void {
  let held = true;
  const free = () => {
    if (!held) return;
    held = false;
    alarm.clear();
    job.key.inFlight--;
    scheduler.leave(job);
    scheduler.release(permit);
  };
  scheduler.arrive(job.key);
  const alarm = new Alarm(() => isRead() || free()).set(UNREAD_MS).unref();
  const isRead = stream.follow(free);
}

/** After a redirect the headers belong to the last host, which was not shown our credentials. */
function lastHop({ core, wire, url, job }: Request, finalUrl: string) {
  const last = targetOf({ url: finalUrl });
  if (last.host === url.host || !/^https?:/.test(finalUrl)) return undefined;
  const requestUri = last.origin + last.path;
  try {
    const stateKey = stateKeyOf(
      { ...wire.config, url: requestUri, baseURL: undefined },
      last,
      core.settings,
      true,
    );
    return stateKey === job.key.name ? undefined : { stateKey, path: last.path, requestUri };
  } catch (error) {
    return void core.settings.onError(error);
  }
}

/** Records an answer under a key that did not admit its request. */
async function overhear(
  request: Request,
  hop: { stateKey: string; path: string },
  outcome: Outcome,
): Promise<Permit> {
  const { scheduler } = request.core;
  const key = scheduler.keys.use(hop.stateKey);
  const route = key.routeNames.of('get', hop.path);
  const visit = {
    ...request.job,
    key,
    route,
    amounts: { requests: 0 },
    forced: true,
    order: scheduler.arrive(key),
  };
  const permit = scheduler.admit(visit)!;
  await permit.confirmed;
  const written = scheduler.settle(permit, { ...outcome, amounts: undefined });
  scheduler.leave(visit);
  request.hop = { key, route };
  await written;
  return permit;
}
