import { PENDING, type Hold } from '../pacing/hold.js';
import { Ranked } from '../util/ranked.js';
import type { Call } from './call.js';
import type { Wait } from './gates.js';
import { byRank, type Rank } from './rounds.js';

/** The calls that a call waits with. */
export interface Company {
  /** How many wait on its key, itself included. */
  backlog: number;
  /** Whether its lane is a backlog, and when the newest call in it that was never refused arrived. */
  ramped: boolean;
  untriedAt?: number;
}

/** The company of a call that has not had to queue. */
export const alone = ({ isInBurst, refused, arrivedAt }: Call): Company => ({
  backlog: 1,
  ramped: isInBurst || refused !== undefined,
  untriedAt: refused ? undefined : arrivedAt,
});

/** Calls that wait for the same thing, by rank. What holds the first holds them all. */
export class Lane {
  readonly calls = new Ranked<Call, Rank>(byRank);
  /** What last held it, and when. */
  held?: Wait & { at: number };
  /** Whether its calls are a backlog, as they are from when one of them is until the lane is empty. */
  #ramped = false;
  /** How many of them were never refused, and when the newest of those arrived. */
  #untried = 0;
  #newestAt = -Infinity;

  /** A side lane is for calls that have a hold of their own, so that they are not in the way of their route's. */
  constructor(
    readonly name: string,
    readonly isSide: boolean,
  ) {}

  /** `from` is the lane that it comes from, if any. */
  add(call: Call, rank: Rank, from?: Lane): void {
    this.calls.set(call, rank);
    this.#ramped ||= alone(call).ramped || (from !== undefined && from.#ramped && from.calls.size > 0);
    if (call.refused) return;
    this.#untried++;
    this.#newestAt = Math.max(this.#newestAt, call.arrivedAt);
  }

  delete(call: Call): void {
    this.calls.delete(call);
    if (!call.refused) this.#untried--;
  }

  hold(wait: Wait | undefined, now: number): void {
    this.held = wait && { ...wait, at: now };
    this.#ramped ||= isThrottling(wait?.hold);
  }

  company(backlog: number): Company {
    return { backlog, ramped: this.#ramped, untriedAt: this.#untried ? this.#newestAt : undefined };
  }
}

export const isThrottling = (hold: Hold | undefined) => hold !== undefined && hold.reason !== PENDING;
