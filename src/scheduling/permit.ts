import type { StoreError } from '../model/errors.js';
import type { Outcome } from '../model/outcome.js';
import { release, settle } from '../pacing/decide.js';
import type { Refused } from '../pacing/refusals/patience.js';
import type { Route } from '../pacing/routes.js';
import type { Rules } from '../pacing/state.js';
import type { Cell, Reservation, Step } from '../sharing/cell.js';
import type { Job } from './job.js';

/** A reservation, with where it was made. */
export type Claim = Reservation & { cell: Cell; rules: Rules };

/** A job's right to be sent once: a reservation in its key's cell, and in those of the limiter's own limits. */
export class Permit {
  /** Set until the store has had its say. If it says no, the permit is to be given back. */
  confirmed?: Promise<boolean>;
  /** Set if the store failed instead. */
  failure?: StoreError;
  /** Once it is settled, and a store has had its say: the job's record, if it was refused. */
  refused?: Refused;
  #claims: Claim[];

  constructor(
    readonly job: Job,
    readonly takenAt: number,
    claims: Claim[],
  ) {
    this.#claims = claims;
    if (claims.every(({ confirmed }) => !confirmed)) return;
    this.confirmed = Promise.all(claims.map(async ({ confirmed }) => confirmed ?? true)).then((agreed) => {
      this.confirmed = undefined;
      this.failure = claims.find(({ failure }) => failure)?.failure;
      this.#claims = claims.filter((_, index) => agreed[index]);
      return agreed.every(Boolean);
    });
  }

  /**
   * Records how the call ended; with no outcome, that it never reached the server. `route` is its route as
   * the answer has shown it. Unless it is `streaming`, this takes it out of flight too.
   */
  settle(outcome: Outcome | undefined, route: Route, streaming: boolean): Promise<unknown> | undefined {
    return this.#apply(Boolean(outcome?.refusal), ({ ticket, rules }) => (state, now) => {
      ticket.answeredRoute = route;
      this.refused = settle(state, ticket, outcome, rules, now) ?? this.refused;
      if (!streaming) release(state, ticket);
    });
  }

  /** Takes a call that was streaming out of flight. */
  release(): void {
    void this.#apply(
      false,
      ({ ticket }) =>
        (state) =>
          release(state, ticket),
    );
  }

  #apply(urgent: boolean, stepFor: (claim: Claim) => Step): Promise<unknown> | undefined {
    const now = performance.now();
    const writes = this.#claims.flatMap((claim) => claim.cell.apply(stepFor(claim), now, urgent) ?? []);
    return writes.length ? Promise.all(writes) : undefined;
  }
}
