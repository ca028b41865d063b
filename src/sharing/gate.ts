import type { StoreError } from '../model/errors.js';
import type { RateLimitInfo } from '../model/info.js';
import { holdOf } from '../pacing/admission.js';
import { depart, land, type Outcome } from '../pacing/flights.js';
import type { Hold } from '../pacing/hold.js';
import { type Call, type KeyState, type Rules, type Ticket } from '../pacing/state.js';

/** A call's way through one gate. */
export interface Pass extends Ticket {
  /** Where a store has the last word: whether it agrees. If not, there is nothing to hand back. */
  confirmed?: Promise<boolean>;
  /** Set if the store failed while it was being asked, so that the local state had the last word. */
  failure?: StoreError;
}

/** One state that calls are admitted against: a key's, or the whole limiter's. `now` is on the monotonic clock. */
export interface Gate {
  readonly state: KeyState;
  /** The same time on the state's own clock. */
  time(now: number): number;
  hold(call: Call, rules: Rules, now: number): Hold | undefined;
  /** Admits a call that `hold` lets go or, if `forced`, any call. */
  enter(call: Call, rules: Rules, now: number, forced: boolean): Pass;
  /** Ends a call, as `land` does, and adds to `writes` what a store has yet to record. */
  leave(
    ticket: Ticket,
    outcome: Outcome | undefined,
    rules: Rules,
    now: number,
    writes: Promise<unknown>[],
  ): RateLimitInfo[];
  /** Says what calls are waiting on, or that none are. */
  watch?(hold: Hold | undefined): void;
}

/** A gate whose state is known to us alone. */
export class LocalGate implements Gate {
  constructor(readonly state: KeyState) {}

  time(now: number): number {
    return now;
  }

  hold(call: Call, rules: Rules, now: number): Hold | undefined {
    return holdOf(this.state, call, rules, now);
  }

  enter(call: Call, rules: Rules, now: number): Pass {
    return depart(this.state, '', call, rules, now);
  }

  leave(ticket: Ticket, outcome: Outcome | undefined, rules: Rules, now: number): RateLimitInfo[] {
    return land(this.state, '', ticket, outcome, rules, now);
  }
}
