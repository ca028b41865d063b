import type { StoreError } from '../model/errors.js';
import type { RateLimitInfo } from '../model/info.js';
import { Batcher } from './batcher.js';
import { decode, encode } from './format.js';
import type { Store, StoreRecord, StoreWrite } from '../stores/store.js';
import { Alarm } from '../util/alarm.js';
import { holdOf } from '../pacing/admission.js';
import { countTurn, HEARTBEAT_MS, join, reap, renewLease, turnHold } from './fleet.js';
import { depart, land, type Outcome } from '../pacing/flights.js';
import type { Gate, Pass } from './gate.js';
import { pending, type Hold } from '../pacing/hold.js';
import { bindsUntil, type Call, type KeyState, type Rules, type Ticket } from '../pacing/state.js';

/** How often to look while a call waits on another worker's answer. */
const POLL_MS = 10;
/** How long a record outlives what binds in it. */
const KEEP_MS = 60_000;

type Step = (state: KeyState, now: number) => void;

export interface Sharing {
  store: Store;
  timeoutMs(): number;
  onError(error: StoreError): void;
}

const read = (text: string) =>
  decode<KeyState>(
    text,
    (state) =>
      state.tick >= 0 &&
      [state.budgets, state.flights, state.logs].every(Array.isArray) &&
      Boolean(state.routes),
  );

/**
 * A gate whose state is in a store. Decisions are made at once on a local copy, and each step is then
 * played again on the stored state, which has the last word. While the store fails, the copy carries on alone.
 */
export class SharedGate implements Gate {
  state: KeyState;
  readonly #me = Math.random().toString(36).slice(2, 12);
  readonly #sharing: Sharing;
  readonly #onChange: () => void;
  readonly #batcher: Batcher<Step>;
  readonly #alarm = new Alarm(() => void this.#play(() => {}));
  /** The state without the steps that the store has yet to answer, and those steps. */
  #settled: string;
  #unsettled: Step[] = [];
  /** What the store's latest call came to. */
  #draft?: { state: KeyState; text: string };
  #offset = Date.now() - performance.now();
  #syncedAt = -Infinity;
  #mode: 'online' | 'offline' | 'rejoining' = 'online';
  #failure?: StoreError;
  #waiting = false;

  constructor(key: string, state: KeyState, sharing: Sharing, onChange: () => void) {
    this.state = state;
    this.#settled = encode(state);
    this.#sharing = sharing;
    this.#onChange = onChange;
    this.#batcher = new Batcher(sharing.store, key, {
      change: (steps, record, now) => this.#change(steps, record, now),
      done: (steps, error) => this.#done(steps, error),
    });
  }

  time(now: number): number {
    return now + this.#offset;
  }

  hold(call: Call, rules: Rules, now: number): Hold | undefined {
    const hold = this.#holdOf(this.state, call, rules, this.time(now));
    // No one is told to wait on the word of an old copy.
    return hold && this.#isStale(now) ? pending() : hold;
  }

  enter(call: Call, rules: Rules, now: number, forced: boolean): Pass {
    let admitted = false;
    const step: Step = (state, now) => {
      admitted = forced || !this.#holdOf(state, call, rules, now);
      if (!admitted) return;
      Object.assign(pass, depart(state, this.#me, call, rules, now));
      countTurn(state, this.#me, now);
    };
    const pass = {} as Pass;
    step(this.state, this.time(now));
    const known = this.#failure;
    pass.confirmed = this.#play(step).then(() => {
      if (this.#failure !== known) pass.failure = this.#failure;
      return admitted;
    });
    return pass;
  }

  leave(
    ticket: Ticket,
    outcome: Outcome | undefined,
    rules: Rules,
    now: number,
    writes: Promise<unknown>[],
  ): RateLimitInfo[] {
    const step = (state: KeyState, now: number) => land(state, this.#me, ticket, outcome, rules, now);
    const crossed = step(this.state, this.time(now));
    writes.push(this.#play(step));
    return crossed;
  }

  watch(hold: Hold | undefined): void {
    const announce = hold && !this.#waiting;
    this.#waiting = Boolean(hold);
    if (!hold) return this.#beat();
    const onOthers = !hold.delayMs && this.state.workers?.some(({ id }) => id !== this.#me);
    const soon = announce || onOthers || this.#isStale(performance.now());
    // The jitter keeps workers from looking in step, where the same one would always be first.
    this.#alarm.set(soon ? POLL_MS * (0.5 + Math.random()) : HEARTBEAT_MS);
  }

  #isStale(now: number): boolean {
    return this.#mode === 'online' && now - this.#syncedAt > 1.5 * HEARTBEAT_MS;
  }

  #holdOf(state: KeyState, call: Call, rules: Rules, now: number): Hold | undefined {
    return holdOf(state, call, rules, now) ?? turnHold(state, this.#me, call, rules, now);
  }

  /** Plays a step, already made on the copy, on the stored state. */
  async #play(step: Step): Promise<void> {
    if (this.#mode === 'offline') {
      this.#carryOn();
    } else {
      this.#unsettled.push(step);
      await this.#batcher.submit(step, this.#sharing.timeoutMs());
    }
    // Always in a later microtask, so that the scheduler is never entered from within itself.
    await Promise.resolve();
    this.#onChange();
  }

  #change(steps: Step[], record: StoreRecord | undefined, now: number): StoreWrite | undefined {
    const stored = record && (record.text === this.#settled ? undefined : read(record.text));
    if (this.#mode === 'offline') return undefined;
    this.#offset = now - performance.now();

    // A store that has lost the record gets ours.
    const own = read(this.#settled);
    const state = stored ? join(stored, own, this.#me, this.#mode === 'rejoining') : own;
    reap(state, this.#me, now);
    for (const step of steps) step(state, now);
    renewLease(state, this.#me, this.#waiting, now);

    const text = encode(state);
    this.#draft = { state, text };
    return text === record?.text
      ? undefined
      : { text, counts: [], ttlMs: Math.max(0, bindsUntil(state, now) - now) + KEEP_MS };
  }

  #done(steps: Step[], error?: StoreError): void {
    const now = (this.#syncedAt = performance.now());
    if (this.#mode === 'offline') {
      // That was a ping, or a batch from before the failure, whose steps the copy has taken over.
      if (error) return;
      this.#mode = 'rejoining';
      this.#settled = encode(this.state);
    } else if (error) {
      this.#mode = 'offline';
      this.#failure = error;
      this.#rebuild(read(this.#settled), now);
      this.#unsettled = [];
      this.#sharing.onError(error);
    } else {
      this.#mode = 'online';
      this.#settled = this.#draft!.text;
      this.#unsettled.splice(0, this.#unsettled.indexOf(steps.at(-1)!) + 1);
      this.#rebuild(this.#draft!.state, now);
    }
    this.#beat();
  }

  #rebuild(settled: KeyState, now: number): void {
    this.state = settled;
    for (const step of this.#unsettled) step(settled, this.time(now));
  }

  /** Goes on without the store, and asks after it now and then. */
  #carryOn(): void {
    const now = performance.now();
    reap(this.state, this.#me, this.time(now));
    if (now - this.#syncedAt < HEARTBEAT_MS) return;
    this.#syncedAt = Infinity;
    void this.#batcher.submit(() => {}, this.#sharing.timeoutMs());
  }

  /** Keeps our lease alive while we hold or want anything. */
  #beat(): void {
    if (this.#waiting || this.state.flights.some(({ worker }) => worker === this.#me))
      this.#alarm.set(HEARTBEAT_MS);
    else this.#alarm.clear();
  }
}
