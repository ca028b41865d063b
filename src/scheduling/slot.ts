import type { StoreError } from '../model/errors.js';
import type { RateLimitInfo } from '../model/info.js';
import type { Outcome } from '../pacing/flights.js';
import type { Gate, Pass } from '../sharing/gate.js';
import type { Job } from './job.js';
import type { Route } from '../pacing/routes.js';
import type { Call, Rules } from '../pacing/state.js';

/** The limiter's own gate counts declared limits and nothing else, so all calls and all endings look alike to it. */
const ANY_ROUTE: Route = { name: '/', head: '/' };
const ANY_OUTCOME: Outcome = { status: 200, limits: [], refused: false, jitter: 0 };

export const limiterCall = ({ count, amounts }: Call): Call => ({ count, amounts, route: ANY_ROUTE });

export interface Ended {
  /** The limits seen below the threshold for the first time in their window. */
  crossed: RateLimitInfo[];
  /** What a store has yet to record. These never reject. */
  writes: Promise<unknown>[];
}

/** A job's right to be sent: a pass through its key's gate, and through the limiter's if that has limits. */
export class Slot {
  /** Set until the store has had its say. If it says no, the slot is to be given back. */
  confirmed?: Promise<boolean>;
  /** Set if the store failed instead. */
  failure?: StoreError;
  #keyPass?: Pass;
  #limiterPass?: Pass;
  readonly #limiterGate?: Gate;

  constructor(
    readonly job: Job,
    readonly takenAt: number,
    rules: { key: Rules; limiter: Rules },
    limiterGate: Gate | undefined,
  ) {
    const { forced } = job;
    this.#limiterGate = limiterGate;
    const own = (this.#keyPass = job.key.gate.enter(job, rules.key, takenAt, forced));
    const shared = (this.#limiterPass = limiterGate?.enter(limiterCall(job), rules.limiter, takenAt, forced));
    if (!own.confirmed) return;
    this.confirmed = Promise.all([own.confirmed, shared?.confirmed ?? true]).then(([byKey, byLimiter]) => {
      this.confirmed = undefined;
      this.failure = own.failure ?? shared?.failure;
      if (!byKey) this.#keyPass = undefined;
      if (!byLimiter) this.#limiterPass = undefined;
      return byKey && byLimiter;
    });
  }

  /** Hands the passes back; with no outcome, as unused. */
  close(outcome: Outcome | undefined, rules: { key: Rules; limiter: Rules }, now: number): Ended {
    const writes: Promise<unknown>[] = [];
    if (this.#limiterPass)
      this.#limiterGate!.leave(this.#limiterPass, outcome && ANY_OUTCOME, rules.limiter, now, writes);
    const crossed = this.#keyPass
      ? this.job.key.gate.leave(this.#keyPass, outcome, rules.key, now, writes)
      : [];
    return { crossed, writes };
  }
}
