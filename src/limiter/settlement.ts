// The end of one attempt: what it cost, what its answer taught, and the callbacks that it has earned.
import { infoOf } from '../headers/parse.js';
import { CONCURRENT, REQUESTS, tightest } from '../model/info.js';
import type { Outcome } from '../model/outcome.js';
import type { Cost } from '../quota/pricing.js';
import type { Call } from '../scheduling/call.js';
import { Alarm } from '../util/alarm.js';
import type { Core } from './core.js';
import { lowEvents, type Notices } from './notices.js';
import { costFrom } from './reading.js';
import type { Settings } from './settings.js';
import { stateKeyOf, targetOf } from './target.js';
import type { Answer } from './wire.js';

/** A body that no one has begun to read by then gives up its slot. */
const UNREAD_MS = 30_000;
const REDIRECTED: Outcome = { status: 302, limits: [], jitter: 0 };

/**
 * Ends a call's permit. With no outcome, the attempt never reached the server. It gives the key and the route
 * under which the answer was recorded, and the call's record there if it was refused. It never rejects.
 */
export async function settle(core: Core, call: Call, answer?: Answer, outcome?: Outcome) {
  const { settings, scheduler, charges } = core;
  const cost = costOf(core, call, answer, outcome);
  if (outcome && typeof cost === 'object') outcome.amounts = cost;
  const isTrueCost = cost !== undefined && outcome !== undefined && !outcome.refusal;
  const hasQuota = call.facts.quotaKeys.length > 0;
  const entries = hasQuota
    ? await charges.correct(call, outcome?.refusal ? 'refused' : cost, isTrueCost)
    : [];
  const limits = outcome?.limits.map(infoOf) ?? [];
  const rateLimitInfo = tightest(limits, (limit) => limit.quota);
  if (rateLimitInfo) answer!.response.rateLimit = rateLimitInfo;

  const hop = (rateLimitInfo ?? outcome?.refusal) && lastHop(core, call, answer!.finalUrl);
  let notices: Notices | undefined;
  if (settings.onRateLimitInfo ?? settings.onQuotaLow) {
    const { requestUri, stateKey } = hop || call.context;
    const info = rateLimitInfo && { rateLimitInfo, limits, requestUri, stateKey, response: answer!.response };
    const lowQuotas = entries.flatMap((entry) => charges.quotas.lowEvents(entry, requestUri));
    notices = { info, low: [...lowEvents(call, limits, requestUri, settings), ...lowQuotas] };
  }

  const stream = !outcome?.refusal && capsConcurrency(settings) ? answer?.stream : undefined;
  let permit = scheduler.admission.permitOf(call)!;
  const written = scheduler.settle(call, hop ? REDIRECTED : outcome, stream !== undefined);
  if (stream) holdSlot(core, call, stream);
  const key = hop ? scheduler.keys.use(hop.stateKey) : call.key;
  const route = hop ? key.routeNames.of('get', hop.path) : call.route;
  if (hop) permit = await scheduler.settleElsewhere(call, key, route, outcome!);
  if (written) await written;
  return { notices, refused: permit.refused, key, route };
}

/** What an attempt has cost, if not what was reserved. A refused one counts as a request, and as nothing else. */
function costOf({ settings }: Core, call: Call, answer?: Answer, outcome?: Outcome): Cost | undefined {
  if (!outcome) return 0;
  if (outcome.refusal) {
    const units = Object.keys(call.amounts ?? {}).filter((unit) => unit !== REQUESTS);
    return Object.fromEntries(units.map((unit) => [unit, 0]));
  }
  const { actualCost } = settings;
  return answer && actualCost && costFrom(settings, 'actualCost', () => actualCost(answer.response));
}

const capsConcurrency = ({ maxConcurrent, limits }: Settings) =>
  maxConcurrent < Infinity || limits?.some(({ unit }) => unit === CONCURRENT);

/** A call stays in flight until its body has ended. */
function holdSlot({ scheduler, closing }: Core, call: Call, stream: NonNullable<Answer['stream']>): void {
  closing.begin();
  const free = () => {
    alarm.clear();
    if (!scheduler.admission.permitOf(call)) return;
    scheduler.release(call);
    closing.end();
  };
  const alarm = new Alarm(() => isRead() || free()).set(UNREAD_MS).unref();
  const isRead = stream.follow(free);
}

/** After a redirect the headers belong to the last host, which was not shown our credentials. */
function lastHop({ settings }: Core, { key, facts }: Call, finalUrl = '') {
  const { config, url } = facts;
  if (finalUrl.startsWith(`${url.origin}/`) || !/^https?:/.test(finalUrl)) return undefined;
  const last = targetOf({ url: finalUrl });
  if (last.host === url.host) return undefined;
  const requestUri = last.origin + last.path;
  try {
    const stateKey = stateKeyOf({ ...config, url: requestUri, baseURL: undefined }, last, settings, true);
    return stateKey === key.name ? undefined : { stateKey, path: last.path, requestUri };
  } catch (error) {
    settings.onError(error);
    return undefined;
  }
}
