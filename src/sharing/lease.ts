// A few reservations that a busy worker takes ahead of need, so that its next calls do not wait for the store.
import { reserve } from '../pacing/decide.js';
import { scopeNames, type Call, type Rules, type Ticket } from '../pacing/state.js';
import { hasRoom, type SharedState } from './fleet.js';

/** A spare that is not used in this time is handed back. */
export const LEASE_MS = 50;
/** Also the most calls that a worker can send before it hears of another's pause. */
const MAX_SPARES = 6;
/** A lease is taken only while there is room for every worker to take this many of its size. */
const ROOM = 4;

export class Lease {
  #spares: Ticket[] = [];
  /** The latest call, and how many like it have come in quick succession before it. */
  #demand?: { call: Call; rules: Rules; at: number; run: number; served: boolean };

  get size(): number {
    return this.#spares.length;
  }

  /** Whether the latest call had a spare, or left one. */
  get isBusy(): boolean {
    return this.size > 0 || Boolean(this.#demand?.served);
  }

  /** Whether `take` would have a spare for this call. */
  covers(call: Call, rules: Rules, now: number): boolean {
    const [spare] = this.#spares;
    return (
      spare !== undefined &&
      now - spare.sentAt < LEASE_MS &&
      rules === this.#demand!.rules &&
      isAlike(spare.call, call)
    );
  }

  /** Notes that a call is leaving, and gives it a spare if there is one. */
  take(call: Call, rules: Rules, now: number): Ticket | undefined {
    const spare = this.covers(call, rules, now) ? this.#spares.shift() : undefined;
    const last = this.#demand;
    const follows = last && now - last.at < LEASE_MS / 4 && isAlike(last.call, call);
    this.#demand = { call, rules, at: now, run: follows ? last.run + 1 : 0, served: Boolean(spare) };
    return spare;
  }

  /** Reserves as many spares as recent demand calls for and the state has room for. They count once they are `add`ed. */
  draw(state: SharedState, me: string, now: number): Ticket[] {
    const drawn: Ticket[] = [];
    const demand = this.#demand;
    if (!demand || now - demand.at >= LEASE_MS / 4 || !isCalm(state, demand.call)) return drawn;
    const call = { ...demand.call, slackMs: LEASE_MS };
    const workers = Math.max(1, state.workers.length);
    // A short run may be all that there is.
    const wanted = Math.min(MAX_SPARES, Math.floor(demand.run / 4));
    for (
      let size = this.size + 1;
      size <= wanted && hasRoom(state, call, ROOM * workers * size, demand.rules, now);
      size++
    )
      drawn.push(reserve(state, me, call, demand.rules, now));
    return drawn;
  }

  add(spares: Ticket[]): void {
    this.#spares.push(...spares);
  }

  /** Takes out the spares that have run out, or that the state no longer allows. */
  recall(state: SharedState, now: number): { spares: Ticket[]; rules: Rules } | undefined {
    const spares = this.#spares.filter(
      ({ call, sentAt }) => now - sentAt >= LEASE_MS || !isCalm(state, call),
    );
    if (!spares.length) return undefined;
    this.#spares = this.#spares.filter((spare) => !spares.includes(spare));
    return { spares, rules: this.#demand!.rules };
  }
}

const isAlike = (a: Call, b: Call) =>
  a.route.name === b.route.name && JSON.stringify(a.amounts) === JSON.stringify(b.amounts);

/** After a refusal each call has to be timed by itself. */
const isCalm = ({ scopes, doubt }: SharedState, call: Call) =>
  !doubt &&
  scopeNames(call).every((name) => !(scopes[name]?.pause ?? scopes[name]?.streak ?? scopes[name]?.pace));
