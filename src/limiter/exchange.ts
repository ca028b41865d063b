// One call from its arrival to its last answer: admit, send, settle, and after a refusal the same again.
import { isAxiosError } from 'axios';
import { refusalError, StoreError, unsent } from '../model/errors.js';
import type { Outcome, Verdict } from '../model/outcome.js';
import { backoff } from '../pacing/refusals/patience.js';
import { narrate, routeLabel } from '../scheduling/narration.js';
import { cancellation, isCancelled } from './cancellation.js';
import { clear, withdraw } from './clearance.js';
import type { Core } from './core.js';
import { notify, type Notices } from './notices.js';
import { outcomeOf } from './reading.js';
import { arrive, leave, type Request } from './request.js';
import { backOff, mayResend } from './resending.js';
import { settle } from './settlement.js';
import type { Answer, Wire } from './wire.js';

export interface Ending<A extends Answer> {
  answer: A;
  /** The callbacks that are still to be fired for it. */
  notices?: Notices;
  /** It is a refusal that waiting has not mended, or cannot. */
  givenUp?: boolean;
}

/** A request that fails with one of these has not reached the server. */
const UNREACHED = ['ECONNREFUSED', 'ENOTFOUND', 'EAI_AGAIN'];

/** Resolves with the answer that the caller is to see, whatever its status. Rejects if there is none. */
export async function exchange<A extends Answer>(core: Core, wire: Wire<A>): Promise<Ending<A>> {
  let request: Request;
  try {
    request = arrive(core, wire);
  } catch (error) {
    throw unsent(error, wire.config);
  }

  let refused: { answer: A; refusal: Verdict } | undefined;
  try {
    for (;;) {
      try {
        if (refused && !(await backOff(request, refused.refusal))) {
          core.repeats.release(request);
          core.scheduler.queue.wake(request.job.key);
          return giveUp(request, refused.answer);
        }
        await clear(request);
        // Nothing may be awaited from here to the wire, since the http adapter would send a request that is already aborted.
        if (isCancelled(wire)) throw cancellation(wire);
      } catch (error) {
        const withdrawn = withdraw(request);
        // The caller may close the store as soon as it hears, so our last write comes first, if it can wait.
        if (!isCancelled(wire) && !(error instanceof StoreError)) await withdrawn;
        // Our errors say that nothing was sent, so a call that cannot go again ends with the server's own refusal.
        if (refused && !request.vetoed && !isCancelled(wire)) return giveUp(request, refused.answer);
        refused?.answer.stream?.discard();
        throw unsent(error, wire.config);
      }
      refused?.answer.stream?.discard();

      const { answer, refusal, resend, notices } = await attempt(request, wire);
      if (!refusal || !resend) return { answer, notices, givenUp: refusal?.final };

      const notified = notices && notify(core.settings, notices);
      // A callback may make a request, which would wait for the slot that this call keeps.
      if (core.scheduler.admission.keeper !== request.job) await notified;
      narrate(
        request.job.key,
        `${routeLabel(request.job.route.name)}: ${answer.response.status} on attempt ${request.attempts}; it will be sent again`,
      );
      refused = { answer, refusal };
    }
  } finally {
    leave(request);
  }
}

/** Sends a request that has been cleared, and settles it. */
async function attempt<A extends Answer>(
  request: Request,
  wire: Wire<A>,
): Promise<{ answer: A; refusal?: Verdict; resend?: boolean; notices?: Notices }> {
  const { core, job } = request;
  const { key } = job;
  const sentAt = performance.now();
  const throttling = { waitedMs: Math.round(sentAt - job.arrivedAt), attempts: ++request.attempts };
  key.inFlight++;
  core.writes.send(request);
  job.repeats = undefined;

  let answer: A;
  try {
    answer = await wire.send();
  } catch (error) {
    const { code, cause } = Object(error) as { code?: string; cause?: { code?: string } };
    const unreached = UNREACHED.includes(isAxiosError(error) ? code! : (cause?.code ?? code!));
    const notices = await settle(
      request,
      undefined,
      unreached ? undefined : { limits: [], jitter: Math.random() },
    );
    if (notices) await notify(core.settings, notices);
    throw error;
  }
  answer.response.throttling = throttling;
  if (answer.cached) {
    key.inFlight--;
    await withdraw(request);
    return { answer };
  }

  job.arrivedAt += performance.now() - sentAt;
  const outcome = await outcomeOf(answer, core.settings);
  const { refusal } = outcome;
  const resend = refusal && mayResend(request, answer, refusal);
  if (refusal) noteRefusal(request, answer, outcome, refusal);
  else core.repeats.accept(request, sentAt);
  if (resend) core.scheduler.keepSlot(job);
  return { answer, refusal, resend, notices: await settle(request, answer, outcome) };
}

/** Holds the calls that have to follow a refused one. That comes before it is settled, which lets others go. */
function noteRefusal(request: Request, answer: Answer, { limits }: Outcome, refusal: Verdict): void {
  const { core, job } = request;
  job.key.lastRefusal = refusalError(answer.response);
  job.key.refusedAt = performance.now();
  job.ramped = true;
  core.writes.refuse(request);
  // An empty budget holds the repeats itself.
  if (refusal.final || limits.some(({ remaining, quota }) => !remaining && quota !== 0)) return;
  const waitMs = refusal.retryAfterMs || backoff(0, 1);
  refusal.repeatsFrom = core.repeats.refuse(request, waitMs, core.settings.maxPauseMs);
}

function giveUp<A extends Answer>({ job, attempts }: Request, answer: A): Ending<A> {
  narrate(job.key, `${routeLabel(job.route.name)}: giving up on a call after attempt ${attempts}`);
  answer.response.throttling = { waitedMs: Math.round(performance.now() - job.arrivedAt), attempts };
  return { answer, givenUp: true };
}
