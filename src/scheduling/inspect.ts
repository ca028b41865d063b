import { sum } from '../model/cost.js';
import type { RateLimitInfo } from '../model/info.js';
import { isMute, project } from '../pacing/budget/budget.js';
import { drainMs } from '../pacing/decide.js';
import { PENDING } from '../pacing/hold.js';
import { WHOLE_KEY, type CallView } from '../pacing/state.js';
import { plainView, type SchedulingSettings } from './admission.js';
import type { Call } from './call.js';
import type { Key } from './keys.js';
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

/** What a limiter has done since it was made, on all its keys. */
export interface Totals {
  /** The attempts that it has sent, and how many of them were refused. */
  sent: number;
  refused: number;
  /** The waits of all calls that have ended, added up. */
  waitedMs: number;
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
  totals: Totals;
}

export function inspect(
  scheduler: Scheduler,
  settings: SchedulingSettings,
  stateKey?: string,
): Omit<RateLimitState, 'totals'> {
  const now = performance.now();
  const keys = stateKey === undefined ? scheduler.keys.all() : [scheduler.keys.find(stateKey) ?? []].flat();
  const waiting = keys.flatMap((key) => waitingOn(scheduler, key, now));
  const queued = waiting.reduce((sum, { count }) => sum + count, 0);

  const waitsMs = waiting.map(({ until }) => (until ? until.getTime() - Date.now() : 0));
  const limiterMs = scheduler.admission.limiterHold({}, now)?.delayMs ?? 0;
  const nextMs = queued
    ? least(waitsMs)
    : Math.max(limiterMs, least(keys.map((key) => idleDelayMs(key, settings, now))));
  const lastMs = waitsMs.reduce((a, b) => Math.max(a, b), backlogMs(scheduler, settings, keys, now));

  return {
    stateKeys: keys.map(({ name }) => name),
    limits: keys.flatMap(({ cell }) =>
      Object.values(cell.state.budgets).flatMap((budget) =>
        isMute(budget) ? [] : project(budget, cell.time(now)),
      ),
    ),
    inFlight: keys.reduce((sum, { calls }) => sum + calls.size, 0) - queued,
    queued,
    waiting,
    nextAdmissionAt: dateIn(nextMs),
    ...(queued > 0 && lastMs > 0 && { drainAt: dateIn(lastMs) }),
  };
}

const least = (times: number[]) => times.reduce((a, b) => Math.min(a, b), times[0] ?? 0);
const dateIn = (ms: number) => new Date(Math.min(8e15, Math.round(Date.now() + Math.max(0, ms))));

function waitingOn({ queue }: Scheduler, key: Key, now: number): Waiting[] {
  const byReason = new Map<string, { count: number; dueAt: number }>();
  for (const call of key.calls) {
    if (call.activity === 'sent') continue;
    const held = call.activity ? undefined : queue.holdOf(call);
    const reason = call.activity ?? held?.hold.reason ?? PENDING;
    const { count = 0, dueAt = Infinity } = byReason.get(reason) ?? {};
    const ownDueAt = held?.hold.delayMs ? held.at + held.hold.delayMs : Infinity;
    byReason.set(reason, { count: count + 1, dueAt: Math.min(dueAt, ownDueAt) });
  }
  const largestFirst = [...byReason].sort(([, a], [, b]) => b.count - a.count);
  return largestFirst.map(([reason, { count, dueAt }]) => ({
    stateKey: key.name,
    reason,
    count,
    ...(dueAt < Infinity && { until: dateIn(dueAt - now) }),
  }));
}

/** How long a new call would wait, on the best of a key's routes. */
function idleDelayMs({ cell }: Key, { rules }: SchedulingSettings, now: number): number {
  const { routes, scopes } = cell.state;
  const names = Object.keys({ ...routes, ...scopes }).filter((name) => name.includes(' '));
  const views = (names.length ? names : ['/']).map((name) => plainView(undefined, { name, head: name }));
  return least(views.map((view) => cell.hold(view, rules.key, now)?.delayMs ?? 0));
}

/** The longest that any limit needs for the calls that wait on it. */
function backlogMs({ queue, cells }: Scheduler, settings: SchedulingSettings, keys: Key[], now: number) {
  const { rules, maxConcurrent } = settings;
  const all: CallView[] = [];
  let longestMs = 0;
  let busyMs = 0;
  for (const { calls, cell } of keys) {
    const views = byRoute([...calls].filter((call) => queue.has(call)));
    if (!views.length) continue;
    const { answerMs = 0 } = cell.state.scopes[WHOLE_KEY] ?? {};
    all.push(...views);
    busyMs += sum(views).count * answerMs;
    longestMs = Math.max(longestMs, drainMs(cell.state, views, rules.key, cell.time(now), answerMs));
  }
  if (!all.length) return 0;
  const whole = { ...plainView(), ...sum(all) };
  const answerMs = busyMs / (whole.count || 1);
  const limitsMs = drainMs(cells.whole.state, [whole], rules.limiter, cells.whole.time(now), answerMs);
  return Math.max(longestMs, limitsMs, busyMs / maxConcurrent);
}

/** The calls of each route, taken together. */
function byRoute(calls: Call[]): CallView[] {
  const views = new Map<string, CallView>();
  for (const { route, amounts } of calls) {
    const view = views.get(route.name) ?? { ...plainView(undefined, route), count: 0 };
    views.set(route.name, { ...view, ...sum([view, { count: 1, amounts }]) });
  }
  return [...views.values()];
}
