// Whether a refused call goes again, and its own wait before it does.
import type { Verdict } from '../model/outcome.js';
import { holdFor, lookAgainMs, PAUSED } from '../pacing/hold.js';
import { BRIEF_MS, usualWait, waitOf } from '../pacing/refusals/patience.js';
import { narrate, routeLabel, seconds } from '../scheduling/narration.js';
import { Alarm } from '../util/alarm.js';
import { announce, checkQuotas, waitAside } from './clearance.js';
import { REFUSING_STATUSES } from './reading.js';
import type { Request } from './request.js';
import type { Answer } from './wire.js';

const SAFE = ['get', 'head', 'options', 'trace'];
const IDEMPOTENT = [...SAFE, 'put', 'delete'];
/** How often a call that has just begun a long wait looks whether others pass. */
const LOOK_MS = 1000;

/** Whether it is safe and wanted to send the request again. */
export function mayResend({ core, wire, job }: Request, answer: Answer, refusal: Verdict): boolean {
  const { rateLimit, method = 'get' } = wire.config;
  const { resend, enableProactiveThrottling } = core.settings;
  if (job.forced || !enableProactiveThrottling || !((rateLimit || undefined)?.resend ?? resend)) return false;
  if (!wire.replayable || refusal.final) return false;
  // The server may have carried it out, and refused only the GET that followed its redirect.
  if (!SAFE.includes(method) && answer.mayBeOfRedirect()) return false;
  return (
    refusal.resend ?? (REFUSING_STATUSES.includes(answer.response.status) || IDEMPOTENT.includes(method))
  );
}

/** Has a refused call sit out its own wait. False if it is to be given up on; it throws if the wait is not allowed. */
export async function backOff(request: Request, refusal: Verdict): Promise<boolean> {
  const { core, job } = request;
  const clock = () => job.key.cell.time(performance.now());
  const start = clock();
  const waitMs = patience(request, refusal);
  if (!waitMs) return waitMs === 0;

  if (request.spends.length) await checkQuotas(request);
  const hold = holdFor(PAUSED, waitMs, { stated: true });
  await announce(request, hold);
  narrate(job.key, `${routeLabel(job.route.name)}: a refused call waits ${seconds(waitMs)}`);
  for (let leftMs; (leftMs = start + waitMs - clock()) > 0;) {
    // Others that pass early in a long wait show that it is this call's alone.
    const isEarly =
      waitMs - leftMs < Math.min(waitMs, BRIEF_MS) / 2 && request.backedOffMs + waitMs >= BRIEF_MS;
    await sleepAside(request, leftMs, isEarly ? LOOK_MS : lookAgainMs(leftMs));
    if (isEarly && patience(request, refusal) === undefined) return false;
  }
  request.backedOffMs += waitMs;
  return !core.writes.isOvertaken(request);
}

function patience({ core, wire, job, hop, backedOffMs }: Request, refusal: Verdict): number | undefined {
  const { key, route } = hop ?? job;
  const refused = job.refused!;
  const isLonePost = wire.config.method === 'post' && !core.scheduler.hasCalls(key, route);
  const plight = { route: route.name, refused, refusal, waitedMs: backedOffMs, isLonePost };
  const waitMs = waitOf(key.cell.state, plight, key.cell.time(performance.now()));
  if (!hop || waitMs === undefined) return waitMs;
  // The key that refused it is not the one that admits it, and so holds it for nothing.
  return Math.max(waitMs, usualWait(refused, refusal));
}

async function sleepAside(request: Request, leftMs: number, stepMs: number): Promise<void> {
  let alarm: Alarm | undefined;
  try {
    const rung = new Promise<void>((resolve) => (alarm = new Alarm(resolve).set(Math.min(leftMs, stepMs))));
    await waitAside(request, PAUSED, rung, performance.now() + leftMs);
  } finally {
    alarm?.clear();
  }
}
