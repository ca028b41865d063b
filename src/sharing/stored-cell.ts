import type { StoreError } from '../model/errors.js';
import { holdOf, release, reserve, settle } from '../pacing/decide.js';
import { Flights, type Flight } from '../pacing/flights.js';
import { pending, type Hold } from '../pacing/hold.js';
import { createState, type CallView, type Rules, type Ticket } from '../pacing/state.js';
import { bindsUntil } from '../pacing/upkeep.js';
import type { Store, StoreRecord, StoreWrite } from '../stores/store.js';
import { Alarm } from '../util/alarm.js';
import { Batcher } from './batcher.js';
import type { Cell, Confirmation } from './cell.js';
import {
  beat,
  countTurn,
  flightsOf,
  HEARTBEAT_MS,
  reap,
  rejoin,
  rivalsOf,
  turnHold,
  type SharedState,
} from './fleet.js';
import { ForeignHints } from './foreign-hints.js';
import { isCalm, Lease, LEASE_MS } from './lease.js';
import { decodePacing, encodePacing, withHints } from './pacing-format.js';

/** How often to look while a call waits on another worker's answer. */
const POLL_MS = 10;
/** How long a record outlives what binds in it. */
const KEEP_MS = 60_000;
/** Among workers that wait, a copy shows what is free for only this long. */
const FRESH_MS = 5;

/** It returns `false` if it has changed nothing that the other workers need to see. */
type Step = (state: SharedState, now: number) => unknown;
/** Each is a new one, since steps are told apart by identity. */
const look = (): Step => () => false;

export interface Sharing {
  store: Store;
  timeoutMs(): number;
  onError(error: StoreError): void;
}

/**
 * A state that is in a store. Decisions are made at once on a local copy, and each step is then played
 * again on the stored state, which has the last word. While the store fails, the copy carries on alone.
 */
export class StoredCell implements Cell {
  state: SharedState = { ...createState(), workers: [] };
  readonly #me = Math.random().toString(36).slice(2, 12);
  readonly #sharing: Sharing;
  readonly #onChange: () => void;
  readonly #batcher: Batcher<Step>;
  /** Reads alone, which need not wait their turn among the writers. */
  readonly #checks: Batcher<{ spare: Ticket; allowed?: boolean }>;
  readonly #lease = new Lease();
  readonly #foreignHints = new ForeignHints();
  readonly #alarm = new Alarm(() => void (this.#handBack() || this.#play(look())));
  /** The state without the steps that the store has yet to answer, our flights in it, and those steps. */
  #settled: { text: string; flights: Flight[] };
  #unsettled: Step[] = [];
  /** Those of them that wait to go with the next write. */
  #behind: Step[] = [];
  /** What the store's latest call came to. */
  #draft?: { state: SharedState; text: string; spares: Ticket[] };
  #offset = Date.now() - performance.now();
  #syncedAt = -Infinity;
  /** When the update that is under way was last worked on. */
  #changedAt?: number;
  #mode: 'online' | 'offline' | 'rejoining' = 'online';
  #failure?: { error: StoreError; reported: boolean };
  #waiting = false;

  constructor(key: string, sharing: Sharing, onChange: () => void) {
    this.#settled = this.#snapshot(this.state);
    this.#sharing = sharing;
    this.#onChange = onChange;
    this.#batcher = new Batcher(sharing.store, key, {
      change: (steps, record, now) => this.#change(steps, record, now),
      done: (steps, error) => this.#done(steps, error),
    });
    this.#checks = new Batcher(sharing.store, key, {
      change(checks, record, now) {
        const state = record && decodePacing(record.text, now).state;
        for (const check of checks) check.allowed = state && isCalm(state, check.spare.call);
      },
      done: (checks, error) =>
        !error && checks[0]!.allowed && this.#lease.renew([], this.time(performance.now())),
    });
  }

  time(now: number): number {
    return now + this.#offset;
  }

  hold(call: CallView, rules: Rules, now: number): Hold | undefined {
    if (this.#lease.covers(call, rules, this.time(now))) return undefined;
    const hold = this.#holdOf(this.state, call, rules, this.time(now));
    // Workers that wait would all go for the same room at once. Each waits for its next look, which comes at random.
    const isOutdated = this.#mode === 'online' && !this.#unsettled.length && now - this.#syncedAt > FRESH_MS;
    if (!hold && isOutdated && this.#waiting && rivalsOf(this.state, this.#me)) return pending();
    // A hold is not reported as throttling if it comes of a stale copy, or of our own unused reservations.
    return hold && (this.#isStale(now) || this.#lease.size) ? pending() : hold;
  }

  reserve(call: CallView, rules: Rules, now: number, forced: boolean) {
    const spare = this.#lease.take(call, rules, this.time(now));
    if (spare)
      return {
        ticket: spare,
        confirmed: this.#lease.isFresh(this.time(now)) ? undefined : this.#check(spare),
      };

    let admitted = false;
    const ticket = reserve(this.state, this.#me, call, rules, this.time(now));
    countTurn(this.state, this.#me, this.time(now));
    const known = this.#failure;
    const played = this.#play((state, now) => {
      admitted = forced || !this.#holdOf(state, call, rules, now);
      if (!admitted) return false;
      // The call may yet have to wait for another record, behind a write of each other worker.
      const slackMs = (state.workers.length - 1) * this.#batcher.roundTripMs;
      Object.assign(ticket, reserve(state, this.#me, slackMs > 0 ? { ...call, slackMs } : call, rules, now));
      countTurn(state, this.#me, now);
      return true;
    });
    admitted ||= this.#mode === 'offline' && this.#failure === known;
    const confirmed = played.then((): Confirmation => {
      this.#report();
      return { agrees: admitted, cause: this.#failure === known ? undefined : this.#failure?.error.cause };
    });
    return { ticket, confirmed };
  }

  /** A worker that holds a lease writes behind, unless the others need to hear at once. */
  apply(step: Step, now: number, urgent: boolean): Promise<void> | undefined {
    step(this.state, this.time(now));
    if (urgent || !this.#lease.isBusy || this.#mode !== 'online')
      return this.#play(step).then(() => this.#report());
    this.#unsettled.push(step);
    this.#behind.push(step);
    this.#alarm.set(LEASE_MS);
    return undefined;
  }

  watch(hold: Hold | undefined): void {
    const announce = hold && !this.#waiting;
    this.#waiting = Boolean(hold);
    if (!hold) return this.#keepAlive();
    const rivals = rivalsOf(this.state, this.#me);
    const othersFly = this.state.flights.count(({ worker }) => worker !== this.#me) > 0;
    const onOthers = !hold.delayMs && (rivals > 0 || othersFly);
    const soon = announce || onOthers || this.#isStale(performance.now());
    // Between them, waiting workers look about twice in each round trip.
    const pollMs = Math.min(HEARTBEAT_MS, Math.max(POLL_MS, (rivals * this.#batcher.roundTripMs) / 2));
    // The jitter keeps workers from looking in step, where the same one would always be first.
    this.#alarm.set(soon ? pollMs * (0.5 + Math.random()) : HEARTBEAT_MS);
  }

  refresh(): void {
    void this.#play(look());
  }

  async flush(): Promise<void> {
    this.#handBack(undefined, Infinity);
    if (this.#unsettled.length) await this.#play(look());
  }

  #isStale(now: number): boolean {
    return this.#mode === 'online' && now - this.#syncedAt > 1.5 * HEARTBEAT_MS;
  }

  #holdOf(state: SharedState, call: CallView, rules: Rules, now: number): Hold | undefined {
    return holdOf(state, call, rules, now) ?? turnHold(state, this.#me, call, rules, now);
  }

  /** Plays a step, already made on the copy, on the stored state. */
  async #play(step: Step): Promise<void> {
    if (this.#mode === 'offline') {
      this.#carryOn();
    } else {
      this.#unsettled.push(step);
      for (const each of this.#behind.splice(0)) void this.#batcher.submit(each, this.#sharing.timeoutMs());
      await this.#batcher.submit(step, this.#sharing.timeoutMs());
    }
    // Always in a later microtask, so that the scheduler is never entered from within itself.
    await Promise.resolve();
    this.#handBack();
    this.#onChange();
  }

  #change(steps: Step[], record: StoreRecord | undefined, storeNow: number): StoreWrite | undefined {
    // A store that has lost the record gets ours.
    const { state, now, foreign } = decodePacing(
      record?.text ?? this.#settled.text,
      storeNow,
      this.#syncedAt > -Infinity ? this.time(performance.now()) : 0,
      this.#settled.text,
    );
    if (this.#mode === 'offline') return undefined;
    this.#offset = now - performance.now();
    this.#excuseStore();

    if (this.#mode === 'rejoining') rejoin(state, decodePacing(this.#settled.text, storeNow).state);
    // We are the authority on our own flights, which makes a lost or repeated write harmless.
    const others = state.flights.all().filter(({ worker }) => worker !== this.#me);
    state.flights = new Flights([...others, ...this.#settled.flights]);
    reap(state, this.#me, now);
    const hasChanged = steps.filter((step) => step(state, now) !== false).length > 0;
    const spares = this.#lease.draw(state, this.#me, now);
    const isNews = beat(state, this.#me, this.#waiting, this.#batcher.roundTripMs, now);

    const text = encodePacing(state, now, now - storeNow);
    this.#draft = { state, text, spares };
    if (!hasChanged && !spares.length && !isNews && record && this.#mode === 'online') return undefined;
    const ttlMs = Math.max(0, bindsUntil(state, now) - now) + KEEP_MS;
    const kept = this.#foreignHints.toKeep(foreign, now);
    const written = kept ? withHints(text, kept) : text;
    return written === record?.text ? undefined : { text: written, counts: [], ttlMs };
  }

  #done(steps: Step[], error?: StoreError): void {
    const now = (this.#syncedAt = performance.now());
    if (this.#mode === 'offline') {
      // That was a ping, or a batch from before the failure, whose steps the copy has taken over.
      if (error) return;
      this.#mode = 'rejoining';
      this.#settled = this.#snapshot(this.state);
    } else if (error) {
      this.#mode = 'offline';
      this.#failure = { error, reported: false };
      const { state } = decodePacing(this.#settled.text, this.time(now));
      state.sharers = 1 + state.workers.filter(({ id }) => id !== this.#me).length;
      this.#rebuild(state, now);
      this.#unsettled = [];
      this.#behind = [];
    } else {
      const { state, text, spares } = this.#draft!;
      this.#mode = 'online';
      this.#excuseStore();
      this.#settled = this.#snapshot(state, text);
      this.#lease.renew(spares, this.time(now));
      this.#unsettled.splice(0, this.#unsettled.indexOf(steps.at(-1)!) + 1);
      this.#rebuild(state, now);
    }
    this.#changedAt = undefined;
    this.#keepAlive();
  }

  #excuseStore(): void {
    const now = performance.now();
    this.#lease.excuse(now - (this.#changedAt ?? now), this.time(now));
    this.#changedAt = now;
  }

  #snapshot(state: SharedState, text = encodePacing(state, this.time(performance.now()))) {
    return {
      text,
      flights: flightsOf(state, this.#me).map((flight) => ({ ...flight })),
    };
  }

  #rebuild(settled: SharedState, now: number): void {
    this.state = settled;
    for (const step of this.#unsettled) step(settled, this.time(now));
  }

  /** A failure is reported when a call meets it. A write behind may fail only because the user has closed the store. */
  #report(): void {
    if (!this.#failure || this.#failure.reported) return;
    this.#failure.reported = true;
    this.#sharing.onError(this.#failure.error);
  }

  /** Whether the store still allows a spare. If not, the lease goes back. */
  async #check(spare: Ticket): Promise<Confirmation> {
    const check = { spare, allowed: false };
    await this.#checks.submit(check, this.#sharing.timeoutMs());
    if (!check.allowed) this.#handBack(spare);
    return { agrees: check.allowed };
  }

  /** Returns the spares that may not be used `inMs` from now, and says whether there were any. */
  #handBack(denied?: Ticket, inMs = 0): boolean {
    const now = performance.now();
    const recalled = this.#lease.recall(this.state, this.time(now + inMs), denied);
    if (!recalled) return false;
    const step: Step = (state, now) => {
      for (const spare of recalled.spares) {
        settle(state, spare, undefined, recalled.rules, now);
        release(state, spare);
      }
    };
    step(this.state, this.time(now));
    void this.#play(step);
    return true;
  }

  /** Goes on without the store, and pings it now and then. */
  #carryOn(): void {
    const now = performance.now();
    reap(this.state, this.#me, this.time(now));
    this.#keepAlive();
    if (now - this.#syncedAt < HEARTBEAT_MS) return;
    this.#syncedAt = Infinity;
    void this.#batcher.submit(look(), this.#sharing.timeoutMs());
  }

  /** Sends heartbeats while this worker has calls in flight or waiting. */
  #keepAlive(): void {
    if (this.#lease.size || this.#behind.length) this.#alarm.set(LEASE_MS);
    else if (this.#waiting || flightsOf(this.state, this.#me).length) this.#alarm.set(HEARTBEAT_MS);
    else this.#alarm.clear();
  }
}
