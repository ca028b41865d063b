import TinyQueue from 'tinyqueue';
import { Alarm } from '../util/alarm.js';
import { PENDING, type Hold } from '../pacing/hold.js';
import type { Job, Waiter } from './job.js';
import type { Key } from './keys.js';
import { byRank, Lane } from './lane.js';
import type { Slot } from './slot.js';

/** The decisions that the queue asks for. */
export interface Judge {
  /** What holds this job at its key. It may throw, to reject the job. */
  keyHold(job: Job, now: number): Hold | undefined;
  /** What holds it at the limiter, and so holds every job. */
  limiterHold(job: Job, now: number): Hold | undefined;
  /** Hears what the limiter holds the waiting jobs for, or that it holds none. */
  heldByLimiter(hold: Hold | undefined): void;
  refusal(job: Job, hold: Hold, now: number): Error | undefined;
  take(job: Job, now: number): Slot;
}

/**
 * The waiting jobs. Each waits in a lane of its key, and only the first of a lane is ever looked at,
 * so a blocked lane holds up no other and the work per job does not grow with the backlog.
 */
export class Queue {
  /** The firsts of the lanes that are not known to be blocked. */
  readonly #ready = new TinyQueue<Waiter>([], byRank);
  readonly #untoldLanes = new Set<Lane<Waiter>>();
  readonly #alarm = new Alarm(() => this.wake());
  readonly #judge: Judge;
  #draining = false;

  constructor(judge: Judge) {
    this.#judge = judge;
  }

  /** Whether a job of this key would have anyone ahead of it. */
  hasLine(key: Key): boolean {
    return key.line !== undefined || this.#ready.length > 0;
  }

  add(job: Job): Waiter {
    const { key, priority, order } = job;
    const { lanes } = (key.line ??= {
      lanes: new Map<string, Lane<Waiter>>(),
      held: new Map(),
      alarm: new Alarm(() => this.wake(key)),
    });
    const lane = lanes.get(laneName(job)) ?? new Lane<Waiter>();
    lanes.set(laneName(job), lane);

    const waiter = { job, lane, priority, order, gone: false, listed: false } as Waiter;
    waiter.turn = new Promise((resolve, reject) => {
      waiter.resolve = resolve;
      waiter.reject = reject;
    });
    lane.add(waiter);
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

  /** Sends a key's jobs that will charge this quota back to their callers, unless they wait for its reset already. */
  recall(key: Key, quotaKey: string): void {
    for (const lane of key.line?.lanes.values() ?? []) {
      if (lane.first()!.job.awaitsQuota) continue;
      for (const waiter of lane.all().filter(({ job }) => job.quotaKey === quotaKey)) {
        this.#dismiss(waiter);
        waiter.resolve('recalled');
      }
    }
    this.wake(key);
  }

  /** Looks again at a key whose facts have changed, and at whatever the limiter was holding. */
  wake(key?: Key): void {
    if (key?.line) {
      key.line.held.clear();
      for (const lane of key.line.lanes.values()) this.#list(lane);
    }
    // A user's algorithm may make a request of its own while it is asked.
    if (this.#draining) return;
    this.#draining = true;
    const now = this.#ready.length && performance.now();
    while (this.#ready.length && this.#step(now));
    this.#draining = false;
    if (this.#ready.length) return;
    this.#alarm.clear();
    this.#judge.heldByLimiter(undefined);
  }

  /** Deals with the best of the ready waiters. False if the limiter holds it, and so all of them. */
  #step(now: number): boolean {
    const waiter = this.#ready.pop()!;
    const { job, lane } = waiter;
    waiter.listed = false;
    if (lane.first() !== waiter) return true;

    try {
      const own = this.#judge.keyHold(job, now);
      const hold = own ?? this.#judge.limiterHold(job, now);
      const refusal = hold && this.#judge.refusal(job, hold, now);
      if (refusal) throw refusal;

      if (own) {
        const { held, alarm } = job.key.line!;
        if (own.id) held.set(own.id, own);
        alarm.set(own.recheckMs);
        job.key.gate.watch?.(own);
        this.#tell(lane, own, now);
      } else if (hold) {
        this.#alarm.set(hold.recheckMs);
        this.#judge.heldByLimiter(hold);
        this.#list(lane);
        if (hold.reason !== PENDING) for (const lane of this.#untoldLanes) this.#tell(lane, hold, now);
        return waiter.gone;
      } else {
        const slot = this.#judge.take(job, now);
        this.#dismiss(waiter);
        waiter.resolve(slot);
      }
    } catch (error) {
      this.#dismiss(waiter);
      waiter.reject(error);
    }
    return true;
  }

  /** All in a lane wait at least as long as its first. Each is told so once, or refused if that is too long for it. */
  #tell(lane: Lane<Waiter>, hold: Hold, now: number): void {
    if (hold.reason === PENDING) return;
    for (const waiter of lane.untold) {
      const refusal = this.#judge.refusal(waiter.job, hold, now);
      if (!refusal && !waiter.job.untold) continue;
      this.#dismiss(waiter);
      if (refusal) waiter.reject(refusal);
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

  #dismiss(waiter: Waiter): void {
    const { job, lane } = waiter;
    const line = job.key.line!;
    lane.remove(waiter);
    if (lane.size) return this.#list(lane);

    this.#untoldLanes.delete(lane);
    line.lanes.delete(laneName(job));
    if (line.lanes.size) return;
    line.alarm.clear();
    job.key.line = undefined;
    job.key.gate.watch?.(undefined);
  }
}

/** Jobs that wait for a call quota stand apart, or they would hold up those that do not. */
const laneName = ({ route, quotaKey, awaitsQuota }: Job) =>
  awaitsQuota ? `${route.name} ${quotaKey}` : route.name;
