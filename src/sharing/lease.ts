// Reservations that a busy worker takes ahead of need, so that its next calls do not each wait for a write.
import { reserve } from '../pacing/decide.js';
import { isOpen } from '../pacing/refusals/controller.js';
import { scopeNames, type CallView, type Rules, type Ticket } from '../pacing/state.js';
import { hasRoom, type SharedState } from './fleet.js';

/** A spare is one reservation of a lease. If it is not used in this time, it is handed back. */
export const LEASE_MS = 200;
const MAX_SPARES = 64;
/** Fewer calls than this in one lease's time are no demand. */
const MIN_DEMAND = 8;
/** A lease is taken only while there is room for every worker to take this many of its size. */
const ROOM = 4;
/** The most spares that are used, and the longest, before the worker looks whether another has been refused. */
const [MAX_UNSEEN, MAX_UNSEEN_MS] = [5, 50];

export class Lease {
  #spares: Ticket[] = [];
  /** The latest call, whether it had a spare, and about how many like it have come in the last lease's time. */
  #demand?: { call: CallView; rules: Rules; at: number; served: boolean; calls: number };
  /** When the store was last heard from, and the spares used since. */
  #seen = { at: 0, used: 0 };

  get size(): number {
    return this.#spares.length;
  }

  /** Whether the latest call had a spare, or left one. */
  get isBusy(): boolean {
    return this.size > 0 || Boolean(this.#demand?.served);
  }

  /** Whether `take` would have a spare for this call. */
  covers(call: CallView, rules: Rules, now: number): boolean {
    const [spare] = this.#spares;
    return (
      spare !== undefined &&
      call.count <= this.size &&
      !call.refused &&
      now - spare.sentAt < LEASE_MS &&
      rules === this.#demand!.rules &&
      isAlike(spare.call, call)
    );
  }

  /** Notes that a call is leaving, and gives it a spare if there is one. */
  take(call: CallView, rules: Rules, now: number): Ticket | undefined {
    const spare = this.covers(call, rules, now) ? this.#spares.shift() : undefined;
    const last = this.#demand;
    const before = last && isAlike(last.call, call) ? last.calls * Math.exp((last.at - now) / LEASE_MS) : 0;
    this.#demand = { call, rules, at: now, served: Boolean(spare), calls: before + 1 };
    return spare;
  }

  /** Whether the spare just taken may be sent without another look at the store. */
  isFresh(now: number): boolean {
    return ++this.#seen.used <= MAX_UNSEEN && now - this.#seen.at < MAX_UNSEEN_MS;
  }

  /** Time spent on the store does not count against the demand, or a worker that it slows would never lease. */
  excuse(storeMs: number, now: number): void {
    if (this.#demand) this.#demand.at = Math.min(now, this.#demand.at + storeMs);
  }

  /** Notes that the store has been heard from, and has granted these. */
  renew(spares: Ticket[], now: number): void {
    this.#spares.push(...spares);
    this.#seen = { at: now, used: 0 };
  }

  /** Reserves as many spares as recent demand calls for and the state has room for. They count once the store has them. */
  draw(state: SharedState, me: string, now: number): Ticket[] {
    const drawn: Ticket[] = [];
    const demand = this.#demand;
    if (!demand || demand.served || now - demand.at >= LEASE_MS / 2 || !isCalm(state, demand.call))
      return drawn;
    const call = { ...demand.call, refused: undefined, slackMs: LEASE_MS };
    const workers = Math.max(1, state.workers.length);
    const wanted = Math.min(MAX_SPARES, demand.calls - MIN_DEMAND);
    for (
      let size = this.size + 1;
      size <= wanted && hasRoom(state, call, ROOM * workers * size, demand.rules, now);
      size++
    )
      drawn.push(reserve(state, me, call, demand.rules, now));
    return drawn;
  }

  /** Takes out the spares that have run out or that the state no longer allows; with a `denied` one, that and all the rest. */
  recall(state: SharedState, now: number, denied?: Ticket): { spares: Ticket[]; rules: Rules } | undefined {
    const [first] = this.#spares;
    if (!denied && !(first && (now - first.sentAt >= LEASE_MS || !isCalm(state, first.call))))
      return undefined;
    return { spares: this.#spares.splice(0).concat(denied ?? []), rules: this.#demand!.rules };
  }
}

const isAlike = (a: CallView, b: CallView) =>
  a.route.name === b.route.name && JSON.stringify(a.amounts) === JSON.stringify(b.amounts);

/** Under a pause or a learned rate, each call has to be timed by itself. */
export const isCalm = ({ scopes }: SharedState, call: CallView) =>
  scopeNames(call).every((name) => !scopes[name] || isOpen(scopes[name]));
