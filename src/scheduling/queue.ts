import TinyQueue from 'tinyqueue';
import { lookAgainMs, PENDING, type Hold } from '../pacing/hold.js';
import { isSuspect } from '../pacing/refusals/trial.js';
import type { Route } from '../pacing/routes.js';
import { Alarm } from '../util/alarm.js';
import type { Company, Job, Rank } from './job.js';
import type { Key } from './key.js';
import { byRank, Lane } from './lane.js';
import type { Permit } from './permit.js';
import { Rounds } from './rounds.js';

/** One spell of a job in the queue. It ends with a permit, a hold for the caller to hear of, or a recall. */
export interface Waiter extends Rank {
  job: Job;
  lane: Lane<Waiter>;
  gone: boolean;
  /** It is in the heap of those to be looked at. */
  listed: boolean;
  result: Promise<Permit | Hold | 'recalled'>;
  resolve(result: Permit | Hold | 'recalled'): void;
  reject(error: unknown): void;
}

/** The calls that wait on one key. */
interface Line {
  lanes: Map<string, Lane<Waiter>>;
  size: number;
  /** The holds met in this pass, by the limit that is short. */
  short: Map<string, Hold>;
  alarm: Alarm;
}

/** The decisions that the queue asks for. */
export interface Judge {
  /** What holds this job at its key. It may throw, to reject the job. */
  keyHold(job: Job, company: Company, short: Map<string, Hold>, now: number): Hold | undefined;
  /** What holds it at the limiter, and so holds every job. */
  limiterHold(job: Job, now: number): Hold | undefined;
  /** Hears what a key's jobs wait for, or with no key what all do; or that they no longer wait. */
  held(key: Key | undefined, hold: Hold | undefined, job?: Job): void;
  rejection(job: Job, hold: Hold, now: number): Error | undefined;
  /** Whether the job would go to find out if a pause is over, and another may go in its place. */
  wouldProbe(job: Job): boolean;
  take(job: Job, company: Company, now: number): Permit;
}

/**
 * The waiting jobs. Each waits in a lane of its key, and only the first of a lane is ever looked at,
 * so a blocked lane holds up no other and the work per job does not grow with the backlog.
 */
export class Queue {
  readonly lines = new Map<Key, Line>();
  /** What the limiter holds every job for, and since when. */
  held?: { hold: Hold; at: number };
  /** The firsts of the lanes that are not known to be blocked. */
  #ready = new TinyQueue<Waiter>([], byRank);
  readonly #untoldLanes = new Set<Lane<Waiter>>();
  readonly #byQuota = new Map<string, Set<Waiter>>();
  readonly #rounds = new Rounds();
  readonly #alarm = new Alarm(() => this.wake());
  readonly #judge: Judge;
  #draining = false;

  constructor(judge: Judge) {
    this.#judge = judge;
  }

  /** Whether a job of this key would have anyone ahead of it. */
  hasLine(key: Key): boolean {
    return this.lines.has(key) || this.#ready.length > 0;
  }

  add(job: Job): Waiter {
    const { key } = job;
    const line: Line = this.lines.get(key) ?? {
      lanes: new Map(),
      size: 0,
      short: new Map(),
      alarm: new Alarm(() => this.wake(key)),
    };
    const lane = line.lanes.get(laneName(job)) ?? new Lane<Waiter>();
    this.lines.set(key, line);
    line.lanes.set(laneName(job), lane);
    line.size++;
    this.#rounds.join(job, lane.first()?.job);

    const { priority, round, order } = job;
    const waiter = { job, lane, priority, round, order, gone: false, listed: false } as Waiter;
    waiter.result = new Promise((resolve, reject) => Object.assign(waiter, { resolve, reject }));
    lane.add(waiter);
    for (const quotaKey of job.quotaKeys)
      this.#byQuota.set(quotaKey, (this.#byQuota.get(quotaKey) ?? new Set()).add(waiter));
    if (job.untold || job.maxWaitMs < Infinity) {
      lane.untold.add(waiter);
      this.#untoldLanes.add(lane);
    }
    this.wake(key);
    return waiter;
  }

  /** Takes out a waiter whose caller has given up. */
  remove(waiter: Waiter): void {
    this.#dismiss(waiter);
    this.wake(waiter.job.key);
  }

  /** Sends waiters back to their callers, who look at them afresh. */
  recall(waiters: Waiter[]): void {
    for (const waiter of waiters) {
      this.#dismiss(waiter);
      waiter.resolve('recalled');
    }
    for (const key of new Set(waiters.map(({ job }) => job.key))) this.wake(key);
  }

  /** Moves a waiting job to the place that its new priority gives it. */
  requeue(job: Job): void {
    const lane = this.lines.get(job.key)?.lanes.get(laneName(job));
    const waiter = lane?.all().find((waiter) => waiter.job === job);
    if (!waiter) return;
    waiter.priority = job.priority;
    lane!.sort();
    // The heap of the ready ones may hold it under its old rank.
    this.#ready = new TinyQueue(this.#ready.data, byRank);
    this.wake(job.key);
  }

  waitingOn(key: Key): Waiter[] {
    return [...(this.lines.get(key)?.lanes.values() ?? [])].flatMap((lane) => lane.all());
  }

  hasLane(key: Key, route: Route): boolean {
    return this.lines.get(key)?.lanes.has(route.name) ?? false;
  }

  charging(quotaKey: string): Waiter[] {
    return [...(this.#byQuota.get(quotaKey) ?? [])];
  }

  /** Looks again at a key whose facts have changed, and at whatever the limiter was holding. */
  wake(key?: Key): void {
    const line = key && this.lines.get(key);
    if (line) {
      line.short.clear();
      for (const lane of line.lanes.values()) this.#list(lane);
    }
    // A user's algorithm may make a request of its own while it is asked.
    if (this.#draining) return;
    this.#draining = true;
    while (this.#ready.length && this.#step(performance.now()));
    this.#draining = false;
    if (this.#ready.length || !this.held) return;
    this.held = undefined;
    this.#alarm.clear();
    this.#judge.held(undefined, undefined);
  }

  /** Deals with the best of the ready waiters. False if the limiter holds it, and so all of them. */
  #step(now: number): boolean {
    const waiter = this.#ready.pop()!;
    const { job, lane } = waiter;
    waiter.listed = false;
    if (lane.first() !== waiter) return true;
    const line = this.lines.get(job.key)!;

    if (job.mustFollow()) {
      this.#dismiss(waiter);
      waiter.resolve('recalled');
      return true;
    }

    try {
      const own = this.#judge.keyHold(job, companyOf(waiter, line), line.short, now);
      const hold = own ?? this.#judge.limiterHold(job, now);
      const rejection = hold && this.#judge.rejection(job, hold, now);
      if (rejection) throw rejection;

      lane.held = own && { hold: own, at: now };
      if (own) {
        lane.ramped ||= own.reason !== PENDING;
        if (own.id) line.short.set(own.id, own);
        line.alarm.set(lookAgainMs(own.recheckMs));
        this.#judge.held(job.key, own, job);
        this.#tell(lane, own, now);
      } else if (hold) {
        this.held = { hold, at: now };
        this.#alarm.set(lookAgainMs(hold.recheckMs));
        this.#judge.held(undefined, hold, job);
        this.#list(lane);
        if (hold.reason !== PENDING) for (const lane of this.#untoldLanes) this.#tell(lane, hold, now);
        return waiter.gone;
      } else {
        const chosen = this.#judge.wouldProbe(job) ? this.#probeFor(waiter, line, now) : waiter;
        const permit = this.#judge.take(chosen.job, companyOf(chosen, line), now);
        this.#dismiss(chosen, true);
        this.#list(lane);
        chosen.resolve(permit);
      }
    } catch (error) {
      this.#dismiss(waiter);
      waiter.reject(error);
    }
    return true;
  }

  /** The call least like those refused, so that they do not speak for the rest: least refused itself, and from the far end of the queue. */
  #probeFor(first: Waiter, line: Line, now: number): Waiter {
    const bests = [...line.lanes.values()].map((lane) =>
      lane.all().reduce((a, b) => (byUnlikeness(b, a) < 0 ? b : a)),
    );
    const mayProbe = (waiter: Waiter) =>
      this.#judge.wouldProbe(waiter.job) &&
      !waiter.job.mustFollow() &&
      !this.#judge.keyHold(waiter.job, companyOf(waiter, line), line.short, now) &&
      !this.#judge.limiterHold(waiter.job, now);
    return bests.sort(byUnlikeness).find(mayProbe) ?? first;
  }

  /** All in a lane wait at least as long as its first. Each is told so once, or rejected if that is too long for it. */
  #tell(lane: Lane<Waiter>, hold: Hold, now: number): void {
    if (hold.reason === PENDING) return;
    for (const waiter of lane.untold) {
      const rejection = this.#judge.rejection(waiter.job, hold, now);
      if (!rejection && !waiter.job.untold) continue;
      this.#dismiss(waiter);
      if (rejection) waiter.reject(rejection);
      else waiter.resolve(hold);
    }
    lane.untold.clear();
    this.#untoldLanes.delete(lane);
  }

  #list(lane: Lane<Waiter>): void {
    const first = lane.first();
    if (!first || first.listed) return;
    first.listed = true;
    this.#ready.push(first);
  }

  #dismiss(waiter: Waiter, served = false): void {
    const { job, lane } = waiter;
    const line = this.lines.get(job.key)!;
    lane.remove(waiter);
    line.size--;
    this.#rounds.leave(job, served);
    for (const quotaKey of job.quotaKeys) {
      const waiters = this.#byQuota.get(quotaKey)!;
      if (waiters.delete(waiter) && !waiters.size) this.#byQuota.delete(quotaKey);
    }
    if (lane.size) return this.#list(lane);

    this.#untoldLanes.delete(lane);
    line.lanes.delete(laneName(job));
    if (line.size) return;
    line.alarm.clear();
    this.lines.delete(job.key);
    this.#judge.held(job.key, undefined);
  }
}

/** Jobs that wait for a call quota, or that seem to be at fault themselves, stand apart, or they would hold up the others. */
function laneName({ route, repeats, refused, lane, awaitedQuota }: Job): string {
  const name = lane ?? repeats?.lane ?? (isSuspect(refused) ? `${route.name} suspects` : route.name);
  return awaitedQuota === undefined ? name : `${name}\n${awaitedQuota}`;
}

const companyOf = ({ lane }: Waiter, line: Line): Company => ({
  backlog: line.size,
  ramped: lane.ramped,
  untriedAt: lane.untried ? lane.newestAt : undefined,
});

const refusals = ({ job }: Waiter) => job.refused?.count ?? 0;
const byUnlikeness = (a: Waiter, b: Waiter) =>
  refusals(a) - refusals(b) || (a.priority === b.priority ? b.order - a.order : byRank(a, b));
