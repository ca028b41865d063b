import { holdOf, reserve } from '../pacing/decide.js';
import type { Hold } from '../pacing/hold.js';
import type { CallView, KeyState, Rules, Ticket } from '../pacing/state.js';
import { bindsUntil } from '../pacing/upkeep.js';

/** A change to a state. It may be played more than once, on different copies. */
export type Step = (state: KeyState, now: number) => void;

/** What a store says of a ticket. If it disagrees there is nothing to settle. If it fails, the local state has the last word. */
export interface Confirmation {
  agrees: boolean;
  /** Why the store failed, if it did. */
  cause?: unknown;
}

/** One state that calls are admitted against, in memory or in a store. `now` is on the monotonic clock. */
export interface Cell {
  readonly state: KeyState;
  /** The same time on the state's own clock. */
  time(now: number): number;
  hold(call: CallView, rules: Rules, now: number): Hold | undefined;
  /** Reserves for a call that `hold` lets go or, if `forced`, for any call. */
  reserve(
    call: CallView,
    rules: Rules,
    now: number,
    forced: boolean,
  ): { ticket: Ticket; confirmed?: Promise<Confirmation> };
  /** Makes a change. What it returns, if anything, resolves once a store has it, and never rejects. */
  apply(step: Step, now: number, urgent: boolean): Promise<void> | undefined;
  /** Hears what calls are waiting on, or that none are. */
  watch?(hold: Hold | undefined): void;
  /** Asks a store for the other workers' news. */
  refresh?(): void;
  /** Gives a store what it has yet to hear, and hands back a lease. It never rejects. */
  flush?(): Promise<void>;
}

/** A wait up to this long is sat out, whatever the wall clock does. */
const SHORT_WAIT_MS = 90_000;

/** A state that is known to us alone. */
export class LocalCell implements Cell {
  #offset: number;
  #wallOffset = Date.now() - performance.now();

  /** `time` is the present on the state's own clock. */
  constructor(
    readonly state: KeyState,
    time = Date.now(),
  ) {
    this.#offset = time - performance.now();
  }

  /** The monotonic clock stands still while the machine sleeps, so a long wait follows the wall clock's leaps. */
  time(now: number): number {
    const leapMs = Date.now() - now - this.#wallOffset;
    if (leapMs > SHORT_WAIT_MS) {
      const time = now + this.#offset;
      this.#wallOffset += leapMs;
      if (bindsUntil(this.state, time) - time > SHORT_WAIT_MS) this.#offset += leapMs;
    }
    return now + this.#offset;
  }

  hold(call: CallView, rules: Rules, now: number): Hold | undefined {
    return holdOf(this.state, call, rules, this.time(now));
  }

  reserve(call: CallView, rules: Rules, now: number) {
    return { ticket: reserve(this.state, '', call, rules, this.time(now)) };
  }

  apply(step: Step, now: number): undefined {
    step(this.state, this.time(now));
  }
}
