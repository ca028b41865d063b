import { StoreTimeout } from '../model/errors.js';
import type { Outcome } from '../model/outcome.js';
import { release, settle } from '../pacing/decide.js';
import type { Refused } from '../pacing/refusals/patience.js';
import type { CallView, KeyState, Rules, Ticket } from '../pacing/state.js';
import type { Cell } from '../sharing/cell.js';

/** A state that a call is counted in, the rules there, and how the call looks to them. */
export interface Counter {
  cell: Cell;
  rules: Rules;
  view: CallView;
}

/** A call's right to be sent once: a ticket in its key's cell, and in those of the limiter's own limits. */
export class Permit {
  /** Set until the store has had its say. If it has denied the permit, that is to be given back. */
  confirmed?: Promise<void>;
  isDenied = false;
  /** Set if the store was silent instead. */
  timeout?: StoreTimeout;
  /** Once it is settled, and a store has had its say: the call's record, if it was refused. */
  refused?: Refused;
  #tickets;

  constructor(counters: Counter[], forced: boolean, now: number) {
    const tickets = counters.map(({ cell, rules, view }) => {
      const { ticket, confirmed } = cell.reserve(view, rules, now, forced);
      return { cell, rules, ticket, confirmed };
    });
    this.#tickets = tickets;
    if (tickets.every(({ confirmed }) => !confirmed)) return;
    this.confirmed = Promise.all(tickets.map(async ({ confirmed }) => confirmed)).then((verdicts) => {
      this.confirmed = undefined;
      this.timeout = verdicts.map((verdict) => verdict?.cause).find((cause) => cause instanceof StoreTimeout);
      this.#tickets = tickets.filter((_, index) => verdicts[index]?.agrees ?? true);
      this.isDenied = this.#tickets.length < tickets.length;
    });
  }

  /**
   * Records how the call ended; with no outcome, that it never reached the server. Unless it is `streaming`, this takes
   * it out of flight too. What it returns, if anything, resolves once a store has the news, and never rejects.
   */
  settle(outcome: Outcome | undefined, streaming = false): Promise<unknown> | undefined {
    return this.#apply(Boolean(outcome?.refusal), (state, ticket, rules, now) => {
      this.refused = settle(state, ticket, outcome, rules, now) ?? this.refused;
      if (!streaming) release(state, ticket);
    });
  }

  /** Takes a call that was streaming out of flight. */
  release(): void {
    void this.#apply(false, release);
  }

  #apply(urgent: boolean, step: (state: KeyState, ticket: Ticket, rules: Rules, now: number) => void) {
    const writes = [];
    for (const { cell, ticket, rules } of this.#tickets) {
      const write = cell.apply((state, now) => step(state, ticket, rules, now), performance.now(), urgent);
      if (write) writes.push(write);
    }
    return writes.length ? Promise.all(writes) : undefined;
  }
}
