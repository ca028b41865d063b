// Whether a refused call goes again, and when one that is refused while others pass has been tried for long enough.
import type { Verdict } from '../model/outcome.js';
import { backoff } from '../pacing/limits/pause.js';
import type { Ticket } from '../pacing/state.js';
import { narrate, routeLabel, seconds } from '../scheduling/narration.js';
import { Alarm } from '../util/alarm.js';
import { cancellable } from './cancellation.js';
import { REFUSING_STATUSES } from './reading.js';
import type { Request } from './request.js';
import type { Answer } from './wire.js';

const IDEMPOTENT = ['get', 'head', 'options', 'trace', 'put', 'delete'];
const MIN_TRIES_ALONE = 3;

/** Whether it is safe and wanted to send the request again. */
export function mayResend(
  { core, wire, job }: Request,
  { response, wanted }: Answer,
  refusal: Verdict,
): boolean {
  const { rateLimit, method = 'get' } = wire.config;
  const { resend, enableProactiveThrottling } = core.settings;
  if (job.forced || !enableProactiveThrottling || !((rateLimit || undefined)?.resend ?? resend)) return false;
  if (!wire.replayable || refusal.final || (wanted && response.status >= 400)) return false;
  return (
    refusal.resend ??
    (REFUSING_STATUSES.includes(response.status) || IDEMPOTENT.includes(method.toLowerCase()))
  );
}

/** What the request's own past says of a new refusal. A refusal of any other call since shows a real limit. */
export function historyOf({ refused, alone, job: { key } }: Request): Pick<Verdict, 'suspect' | 'alone'> {
  // While others wait, it takes one of them to pass for the call to stand out.
  const suspect = refused?.refusals === key.refusals && (key.accepted > refused.accepted || key.active === 1);
  return { suspect, alone: suspect && alone?.refusals === key.refusals };
}

/** Notes a refusal on the request and its key. */
export function noteRefusal(request: Request, { blame }: Ticket): void {
  const { job } = request;
  job.refusals++;
  if (blame !== 'call') job.key.refusals++;
  request.refused =
    blame === 'budget' ? undefined : { refusals: job.key.refusals, accepted: job.key.accepted };
}

/**
 * Has a call whose refusal is its own fault back off by itself, since it pauses no one else.
 * False if it is to be given up on. Its time starts again whenever others are refused too.
 */
export async function backOffAlone(request: Request, { retryAfterMs }: Verdict): Promise<boolean> {
  const { core, wire, job } = request;
  const { key } = job;
  const now = performance.now();
  if (request.alone?.refusals !== key.refusals)
    request.alone = { since: now, tries: 0, refusals: key.refusals };
  const { since } = request.alone;
  const waitMs = retryAfterMs || backoff(Math.max(now - since, 2000), Math.random());
  const { giveUpAfterMs, maxPauseMs } = core.settings;
  if (++request.alone.tries >= MIN_TRIES_ALONE && now - since >= giveUpAfterMs) return false;
  if (waitMs > maxPauseMs || now + waitMs > job.arrivedAt + job.maxWaitMs) return false;

  narrate(
    key,
    `${routeLabel(job.route.name)}: one call is refused while others pass; it waits ${seconds(waitMs)}`,
  );
  let alarm: Alarm | undefined;
  try {
    await key.waitOn(
      'paused',
      cancellable(wire, new Promise<void>((resolve) => (alarm = new Alarm(resolve).set(waitMs)))),
    );
  } finally {
    alarm?.clear();
  }
  return true;
}
