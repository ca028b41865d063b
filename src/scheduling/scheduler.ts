import type { Outcome } from '../model/outcome.js';
import type { Hold } from '../pacing/hold.js';
import { pauseOf } from '../pacing/refusals/controller.js';
import type { Route } from '../pacing/routes.js';
import { inFlightIn, WHOLE_KEY } from '../pacing/state.js';
import { StoredCell, type Sharing } from '../sharing/stored-cell.js';
import { Admission, type AdmissionSettings } from './admission.js';
import { Bursts } from './bursts.js';
import { alone, queueFull, rejection, type Company, type Job } from './job.js';
import type { Key } from './key.js';
import { Keys } from './keys.js';
import { narrateLearning, narrateWait } from './narration.js';
import { Permit } from './permit.js';
import { Queue, type Waiter } from './queue.js';
import { QuotaWaits } from './quota-waits.js';

interface Settings extends AdmissionSettings {
  maxPauseMs: number;
  maxQueued: number;
}

/** A permit held for longer than this before it is used is taken anew. */
const FRESH_MS = 20;

/** Hands out permits: at once where nothing is in the way, otherwise through the queue. */
export class Scheduler {
  readonly keys: Keys;
  readonly admission: Admission;
  readonly bursts = new Bursts();
  readonly quotaWaits = new QuotaWaits((key) => this.queue.wake(key));
  readonly queue: Queue = new Queue({
    keyHold: (job, company, short, now) =>
      this.quotaWaits.hold(job) ?? this.admission.keyHold(job, company, short, now),
    limiterHold: (job, now) => this.admission.limiterHold(job, now),
    held: (key, hold, job) => this.#held(key, hold, job),
    rejection: (job, hold, now) => rejection(job, hold, this.#settings().maxPauseMs, now),
    wouldProbe: ({ key, route }) =>
      this.#settings().maxConcurrent > 1 &&
      [WHOLE_KEY, route.name].some(
        (name) => key.cell.state.scopes[name] && pauseOf(key.cell.state.scopes[name]),
      ),
    take: (job, company, now) => this.#take(job, company, now),
  });
  #active = 0;
  #arrivals = 0;
  #producers: { below: number; resolve: () => void }[] = [];
  readonly #hosts = new WeakMap<Key, string>();
  readonly #settings: () => Settings;

  constructor(settings: () => Settings, sharing: Sharing | undefined) {
    this.#settings = settings;
    this.admission = new Admission(settings, sharing, () => this.#limitsChanged());
    this.keys = new Keys(
      sharing &&
        ((name) => new StoredCell(`pace:${name}`, sharing, () => this.#changed(this.keys.find(name)))),
    );
  }

  /** Requests that have arrived, and have no permit. */
  get queued(): number {
    return this.#active - this.admission.permits;
  }

  /** Counts a job in, and returns its place in the order of arrival. Each `arrive` needs one `leave`. */
  arrive(key: Key): number {
    key.active++;
    this.#active++;
    return this.#arrivals++;
  }

  leave(job: Job): void {
    this.quotaWaits.end(job);
    job.key.active--;
    this.#active--;
    if (this.admission.keeper === job) {
      this.admission.keeper = undefined;
      this.queue.wake();
    }
    this.#callProducers();
  }

  /** A permit, if the job need not wait for one. If it must and the queue is full, this throws. */
  admit(job: Job): Permit | undefined {
    const now = performance.now();
    if (job.forced || !(this.queue.hasLine(job.key) || this.#isHeld(job, now)))
      return this.#take(job, alone(job), now);
    const { maxQueued } = this.#settings();
    if (this.queued > maxQueued && !job.refused) throw queueFull(maxQueued);
    return undefined;
  }

  wait(job: Job): Waiter {
    this.quotaWaits.end(job);
    return this.queue.add(job);
  }

  /** Gives up a wait, and the permit too if it came in the meantime. */
  abandon(waiter: Waiter): void {
    if (!waiter.gone) return this.queue.remove(waiter);
    waiter.result.then(
      (result) => (result instanceof Permit ? this.giveBack(result) : undefined),
      () => {},
    );
  }

  /** Ends a permit. What it returns, if anything, resolves once a store has the news, and never rejects. */
  settle(permit: Permit, outcome: Outcome | undefined, streaming = false): Promise<unknown> | undefined {
    const { key, route } = permit.job;
    if (outcome?.status) this.admission.hear(permit.job.host, outcome);
    const written = permit.settle(outcome, route, streaming);
    if (!streaming) this.admission.permits--;
    this.#changed(key);
    return written;
  }

  /** Frees the slot of a permit that was settled while its answer was still streaming. */
  release(permit: Permit): void {
    permit.release();
    this.admission.permits--;
    this.#changed(permit.job.key);
  }

  /** Ends a permit that was not used. */
  async giveBack(permit: Permit): Promise<void> {
    if (permit.confirmed) await permit.confirmed;
    await this.settle(permit, undefined);
  }

  /** A permit that is good now, in place of one that was held for a while; `undefined` if the job has to wait again. */
  renew(permit: Permit): Permit | undefined {
    const { job, takenAt } = permit;
    const now = performance.now();
    if (now - takenAt < FRESH_MS && job.key.refusedAt < takenAt) return permit;
    void permit.settle(undefined, job.route, false);
    this.admission.permits--;
    const renewed = this.#isHeld(job, now) ? undefined : this.#take(job, alone(job), now);
    this.#changed(job.key);
    return renewed;
  }

  /** Whether any call on a route waits in its lane, or is in flight. */
  hasCalls(key: Key, route: Route): boolean {
    return this.queue.hasLane(key, route) || inFlightIn(key.cell.state, route.name) > 0;
  }

  /** Under `maxConcurrent: 1`, lets nothing overtake a job that is to be sent again. */
  keepSlot(job: Job): void {
    if (this.#settings().maxConcurrent > 1) return;
    job.priority = Infinity;
    this.admission.keeper ??= job;
  }

  /** Puts a waiting job ahead of all others. */
  promote(job: Job): void {
    job.priority = Infinity;
    this.queue.requeue(job);
  }

  /** Has no job wait on for a quota that has been emptied, only to be refused in its turn. */
  recallFor(quotaKey: string): void {
    this.queue.recall(this.queue.charging(quotaKey).filter(({ job }) => job.awaitedQuota === undefined));
  }

  /** Looks at every waiting job again, after a change of options or of a quota's count. */
  reconsider(): void {
    this.quotaWaits.reopen();
    for (const key of [...this.queue.lines.keys()]) this.queue.wake(key);
  }

  whenQueueBelow(below: number): Promise<void> {
    return this.queued < below
      ? Promise.resolve()
      : new Promise((resolve) => this.#producers.push({ below, resolve }));
  }

  #isHeld(job: Job, now: number): boolean {
    return (
      job.mustFollow() ||
      Boolean(
        this.quotaWaits.hold(job) ??
        this.admission.keyHold(job, alone(job), undefined, now) ??
        this.admission.limiterHold(job, now),
      )
    );
  }

  #take(job: Job, company: Company, now: number): Permit {
    const permit = this.admission.take(job, company, now);
    this.quotaWaits.begin(job);
    this.#callProducers();
    return permit;
  }

  #changed(key: Key | undefined): void {
    if (!key) return;
    narrateLearning(key);
    // The vendor decides how routes are named, so those of the waiting jobs are named anew.
    const { vendor } = key.cell.state;
    if (key.vendor !== vendor) {
      key.vendor = vendor;
      this.queue.recall(this.queue.waitingOn(key));
    }
    if (this.queue.hasLine(key)) this.queue.wake(key);
  }

  /** A host's cell holds jobs at their keys, and the limiter's own holds them all. */
  #limitsChanged(): void {
    if (this.admission.isByHost) for (const key of [...this.queue.lines.keys()]) this.queue.wake(key);
    else this.queue.wake();
  }

  #held(key: Key | undefined, hold: Hold | undefined, job?: Job): void {
    if (hold) narrateWait(job!.key, hold);
    if (!key) return this.admission.wholeCell.watch?.(hold?.local ? undefined : hold);
    if (job) this.#hosts.set(key, job.host);
    key.cell.watch?.(hold);
    const host = this.#hosts.get(key);
    if (host !== undefined) this.admission.hostCell(host)?.watch?.(hold);
  }

  #callProducers(): void {
    if (this.#producers.length)
      this.#producers = this.#producers.filter(({ below, resolve }) => this.queued >= below || resolve());
  }
}
