import { sum } from '../model/cost.js';
import type { RateLimitInfo } from '../model/info.js';
import { isMute, project } from '../pacing/budget/budget.js';
import { drainMs } from '../pacing/decide.js';
import { PENDING } from '../pacing/hold.js';
import { WHOLE_KEY, type Call } from '../pacing/state.js';
import { plainCall, type AdmissionSettings } from './admission.js';
import type { Key } from './key.js';
import type { Scheduler } from './scheduler.js';

/** Calls that wait on one key for one reason. */
export interface Waiting {
  stateKey: string;
  /** The reason of a throttling event, `'pending'`, `'beforeSend'`, `'onThrottling'` or `'store'`. */
  reason: string;
  count: number;
  /** When the first of them is expected to go, if that is known. */
  until?: Date;
}

/** A snapshot of one key, or of the whole limiter. */
export interface RateLimitState {
  /** The keys that the snapshot covers. Of idle keys, only the recent ones are listed. */
  stateKeys: string[];
  /** The server's limits as last reported, brought up to now, less what is in flight. */
  limits: RateLimitInfo[];
  /** This limiter's requests on the wire. */
  inFlight: number;
  /** Its requests that wait. */
  queued: number;
  /** Why they wait. */
  waiting: Waiting[];
  /** The first time at which a request could go; now, unless a wait is known. */
  nextAdmissionAt: Date;
  /** About when the last of the waiting requests will go. It is missing if none waits, or nothing tells. */
  drainAt?: Date;
}

export function inspect(
  scheduler: Scheduler,
  settings: AdmissionSettings,
  stateKey?: string,
): RateLimitState {
  const now = performance.now();
  const keys = stateKey === undefined ? scheduler.keys.all() : [scheduler.keys.find(stateKey) ?? []].flat();
  const total = (count: (key: Key) => number) => keys.reduce((sum, key) => sum + count(key), 0);
  const waiting = keys.flatMap((key) => waitingOn(scheduler, key, now));
  const queued = total(({ active, inFlight }) => active - inFlight);

  const limiterMs = scheduler.admission.limiterHold({}, now)?.delayMs ?? 0;
  const soonest = (times: number[]) => times.reduce((a, b) => Math.min(a, b), times[0] ?? 0);
  const nextMs = waiting.length
    ? soonest(waiting.map(({ until }) => (until ? until.getTime() - Date.now() : 0)))
    : Math.max(limiterMs, soonest(keys.map((key) => idleDelayMs(key, settings, now))));
  const lastMs = waiting.reduce(
    (ms, { until }) => Math.max(ms, (until?.getTime() ?? 0) - Date.now()),
    backlogMs(scheduler, settings, keys, now),
  );

  return {
    stateKeys: keys.map(({ name }) => name),
    limits: keys.flatMap(({ cell }) =>
      Object.values(cell.state.budgets).flatMap((budget) =>
        isMute(budget) ? [] : project(budget, cell.time(now)),
      ),
    ),
    inFlight: total(({ inFlight }) => inFlight),
    queued,
    waiting,
    nextAdmissionAt: dateIn(nextMs),
    ...(queued > 0 && lastMs > 0 && { drainAt: dateIn(lastMs) }),
  };
}

const dateIn = (ms: number) => new Date(Math.min(8e15, Math.round(Date.now() + Math.max(0, ms))));

function waitingOn({ queue }: Scheduler, key: Key, now: number): Waiting[] {
  const byReason = new Map<string, Waiting>();
  const add = (reason: string, count: number, until?: Date) => {
    const entry = byReason.get(reason) ?? { stateKey: key.name, reason, count: 0 };
    entry.count += count;
    if (until && !(entry.until! < until)) entry.until = until;
    if (count) byReason.set(reason, entry);
  };
  for (const lane of queue.lines.get(key)?.lanes.values() ?? []) {
    const held = lane.held ?? queue.held;
    add(
      held?.hold.reason ?? PENDING,
      lane.size,
      held?.hold.delayMs ? dateIn(held.at + held.hold.delayMs - now) : undefined,
    );
  }
  for (const { reason, until } of key.aside ?? []) add(reason, 1, until ? dateIn(until - now) : undefined);
  return [...byReason.values()];
}

/** How long a new call would wait, on the best of a key's routes. */
function idleDelayMs({ cell }: Key, { rules }: AdmissionSettings, now: number): number {
  const names = Object.keys({ ...cell.state.routes, ...cell.state.scopes }).filter((name) =>
    name.includes(' '),
  );
  const holds = (names.length ? names : ['/']).map((name) =>
    cell.hold(plainCall(undefined, { name, head: name }), rules.key, now),
  );
  return Math.min(...holds.map((hold) => hold?.delayMs ?? 0));
}

/** The longest that any limit needs for the calls that wait on it. */
function backlogMs(
  { queue, admission }: Scheduler,
  { rules, maxConcurrent }: AdmissionSettings,
  keys: Key[],
  now: number,
): number {
  const all: Call[] = [];
  let [longestMs, busyMs] = [0, 0];
  for (const key of keys) {
    const calls = [...(queue.lines.get(key)?.lanes.values() ?? [])].map((lane): Call => {
      const loads = lane.all().map(({ job }) => ({ count: 1, amounts: job.amounts }));
      return { ...plainCall(undefined, lane.first()!.job.route), ...sum(loads) };
    });
    if (!calls.length) continue;
    all.push(...calls);
    const { answerMs = 0 } = key.cell.state.scopes[WHOLE_KEY] ?? {};
    busyMs += sum(calls).count * answerMs;
    longestMs = Math.max(longestMs, drainMs(key.cell.state, calls, rules.key, key.cell.time(now), answerMs));
  }
  if (!all.length) return 0;
  const { wholeCell } = admission;
  const whole = { ...plainCall(), ...sum(all) };
  const limitsMs = drainMs(
    wholeCell.state,
    [whole],
    rules.limiter,
    wholeCell.time(now),
    busyMs / (whole.count || 1),
  );
  return Math.max(longestMs, limitsMs, busyMs / maxConcurrent);
}
