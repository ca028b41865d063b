import type { ThrottlingAlgorithm } from '../pacing/algorithms.js';
import type { Store } from '../stores/store.js';
import { serverHold } from '../pacing/admission.js';
import type { Outcome } from '../pacing/flights.js';
import { LocalGate, type Gate } from '../sharing/gate.js';
import { CONCURRENCY, DECLARED_ID, holdFor, longer, PENDING, type Hold } from '../pacing/hold.js';
import { queueFull, refusal, type Job, type Waiter } from './job.js';
import { Keys, type Key } from './keys.js';
import { Queue } from './queue.js';
import { QuotaWaits } from './quota-waits.js';
import { SharedGate } from '../sharing/shared-gate.js';
import { limiterCall, Slot, type Ended } from './slot.js';
import { softHold } from './soft-delay.js';
import { budgetsFor, createState, type KeyState, type Rules } from '../pacing/state.js';

/** The part of a limiter's settings that scheduling goes by. */
interface Settings {
  rules: { key: Rules; limiter: Rules };
  throttlingAlgorithm: ThrottlingAlgorithm;
  maxConcurrent: number;
  maxPauseMs: number;
  maxQueued: number;
  store?: Store;
  storeTimeoutMs: number;
  onError(error: unknown): void;
}

/** A slot held for longer than this before it is used is taken anew. */
const FRESH_MS = 20;

/** Hands out slots: at once where nothing is in the way, otherwise through the queue. */
export class Scheduler {
  readonly keys: Keys;
  inFlight = 0;
  #active = 0;
  #arrivals = 0;
  #producers: { below: number; resolve: () => void }[] = [];
  readonly #quotaWaits = new QuotaWaits();
  readonly #wake = (key: Key) => this.#queue.wake(key);
  #limiterGate!: Gate;
  readonly nameLimits: (name: string) => void;
  readonly #settings: () => Settings;
  readonly #queue = new Queue({
    keyHold: (job, now) => this.#keyHold(job, now),
    limiterHold: (job, now) => this.limiterHold(job, now),
    heldByLimiter: (hold) => this.#limiterGate.watch?.(hold?.reason === CONCURRENCY ? undefined : hold),
    refusal: (job, hold, now) => refusal(job, hold, this.#settings().maxPauseMs, now),
    take: (job, now) => this.take(job, now),
  });

  constructor(settings: () => Settings) {
    this.#settings = settings;
    const { store } = settings();
    const sharing = store && {
      store,
      timeoutMs: () => settings().storeTimeoutMs,
      onError: (error: Error) => settings().onError(error),
    };
    const gate = (record: string, state: KeyState, wake: () => void) =>
      sharing ? new SharedGate(record, state, sharing, wake) : new LocalGate(state);
    this.keys = new Keys((key, state) =>
      gate(`pace:${key}`, state, () => this.#queue.wake(this.keys.find(key))),
    );
    this.nameLimits = (name) =>
      (this.#limiterGate = gate(`limits:${name}`, createState(), () => this.#queue.wake()));
    this.nameLimits('localhost');
  }

  /** Requests that have arrived, and have no slot. */
  get queued(): number {
    return this.#active - this.inFlight;
  }

  /** Counts a job in, and returns its place in the order of arrival. Each `arrive` needs one `leave`. */
  arrive(key: Key): number {
    key.active++;
    this.#active++;
    return this.#arrivals++;
  }

  leave(job: Job): void {
    this.#quotaWaits.end(job, this.#wake);
    job.key.active--;
    this.#active--;
    this.#callProducers();
  }

  /** A slot, if the job need not wait for one. If it must and the queue is full, this throws. */
  admit(job: Job, now: number): Slot | undefined {
    if (
      job.forced ||
      !(this.#queue.hasLine(job.key) || this.#keyHold(job, now) || this.limiterHold(job, now))
    )
      return this.take(job, now);
    const { maxQueued } = this.#settings();
    if (this.queued > maxQueued) throw queueFull(maxQueued);
    return undefined;
  }

  take(job: Job, now: number): Slot {
    const { rules } = this.#settings();
    const slot = new Slot(job, now, rules, rules.limiter.limits.length ? this.#limiterGate : undefined);
    this.#quotaWaits.begin(job);
    job.key.inFlight++;
    this.inFlight++;
    this.#callProducers();
    return slot;
  }

  wait(job: Job): Waiter {
    this.#quotaWaits.end(job, this.#wake);
    return this.#queue.add(job);
  }

  /** Gives up a wait, and the slot too if it came in the meantime. */
  abandon(waiter: Waiter): void {
    if (!waiter.gone) this.#queue.remove(waiter);
    else
      waiter.turn.then(
        (turn) => (turn instanceof Slot ? this.release(turn) : undefined),
        () => {},
      );
  }

  /** Ends a request that was sent. */
  finish(slot: Slot, outcome: Outcome | undefined): Ended {
    const ended = this.#close(slot, outcome, performance.now());
    if (this.#queue.hasLine(slot.job.key)) this.#queue.wake(slot.job.key);
    return ended;
  }

  /** Gives back a slot that was not used. It never rejects, and resolves once a store has recorded it. */
  async release(slot: Slot): Promise<void> {
    if (slot.confirmed) await slot.confirmed;
    await Promise.all(this.finish(slot, undefined).writes);
  }

  /** A slot that is good now, in place of one that was held for a while; `undefined` if the job has to wait again. */
  renew(slot: Slot): Slot | undefined {
    const { job } = slot;
    const now = performance.now();
    if (now - slot.takenAt < FRESH_MS && !job.key.gate.state.pause) return slot;
    this.#close(slot, undefined, now);
    const held = job.key.gate.hold(job, this.#settings().rules.key, now) ?? this.limiterHold(job, now);
    const renewed = held ? undefined : this.take(job, now);
    this.#queue.wake(job.key);
    return renewed;
  }

  /** How the server's limits would throttle a job, were they enforced. */
  advice(job: Job, now: number): Hold | undefined {
    const { rules, throttlingAlgorithm } = this.#settings();
    const { gate } = job.key;
    const hold =
      serverHold(gate.state, job, rules.key, gate.time(now)) ??
      softHold(throttlingAlgorithm, job, rules.key, now);
    return hold?.reason === PENDING ? undefined : hold;
  }

  /** Has the job wait for a call quota's reset before anything else. */
  awaitQuota(job: Job, resetAt: number): void {
    this.#quotaWaits.close(job, resetAt);
  }

  /** Hears that a job's quota has covered it. If that has `emptied` it, no other should wait on only to be refused. */
  charged(job: Job, emptied: boolean): void {
    this.#quotaWaits.end(job, this.#wake);
    if (emptied && this.queued)
      for (const key of this.keys.all()) if (key.line) this.#queue.recall(key, job.quotaKey!);
  }

  /** Looks at every waiting job again, after a change of options or of a quota's count. */
  reconsider(): void {
    this.#quotaWaits.reopen();
    for (const key of this.keys.all()) if (key.line) this.#queue.wake(key);
  }

  whenQueueBelow(below: number): Promise<void> {
    return this.queued < below
      ? Promise.resolve()
      : new Promise((resolve) => this.#producers.push({ below, resolve }));
  }

  limiterHold(job: Pick<Job, 'count' | 'amounts' | 'route'>, now: number): Hold | undefined {
    const { rules, maxConcurrent } = this.#settings();
    const hold = rules.limiter.limits.length
      ? this.#limiterGate.hold(limiterCall(job), rules.limiter, now)
      : undefined;
    return this.inFlight < maxConcurrent ? hold : longer(hold, holdFor(CONCURRENCY, 0));
  }

  #keyHold(job: Job, now: number): Hold | undefined {
    const forQuota = this.#quotaWaits.hold(job);
    if (forQuota) return forQuota;

    const { rules, throttlingAlgorithm } = this.#settings();
    const { gate, line } = job.key;
    let hold = gate.hold(job, rules.key, now);
    // A small call may not slip past a large one that waits for the same limit in another lane.
    if (line?.held.size) {
      for (const { id } of [{ id: DECLARED_ID }, ...budgetsFor(gate.state, job.route)])
        hold ??= line.held.get(id);
    }
    return hold ?? (rules.key.paced ? softHold(throttlingAlgorithm, job, rules.key, now) : undefined);
  }

  #close(slot: Slot, outcome: Outcome | undefined, now: number): Ended {
    slot.job.key.inFlight--;
    this.inFlight--;
    return slot.close(outcome, this.#settings().rules, now);
  }

  #callProducers(): void {
    if (this.#producers.length)
      this.#producers = this.#producers.filter(({ below, resolve }) => this.queued >= below || resolve());
  }
}
