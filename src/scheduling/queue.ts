import { lookAgainMs, pending, type Hold } from '../pacing/hold.js';
import { isSuspect } from '../pacing/refusals/trial.js';
import type { Route } from '../pacing/routes.js';
import { WHOLE_KEY } from '../pacing/state.js';
import { Alarm } from '../util/alarm.js';
import { Ranked } from '../util/ranked.js';
import type { Admission } from './admission.js';
import type { Call } from './call.js';
import { Gates, type Wait } from './gates.js';
import type { Key } from './keys.js';
import { isThrottling, Lane } from './lane.js';
import { narrateWait } from './narration.js';
import { byRank, Rounds, type Rank } from './rounds.js';

/** Where a call waits, and how to end its wait. */
interface Place {
  lane: Lane;
  rank: Rank;
  resolve(hold?: Hold): void;
  reject(error: unknown): void;
}

/**
 * The one place where calls wait. Only the first call of a lane is ever looked at, and a lane that is held
 * sleeps at a gate, so the work for each call grows with neither the backlog nor the number of lanes.
 */
export class Queue {
  readonly #places = new Map<Call, Place>();
  readonly #lanes = new Map<string, Lane>();
  /** Of each key: its lanes other than side lanes, and the calls in them. */
  readonly #lines = new Map<Key, { lanes: Set<Lane>; size: number }>();
  /** The lanes that are to be looked at. They stay here while the limiter's own limits hold them all. */
  readonly #ready = new Ranked<Lane, Rank>(byRank);
  #limiterHeld?: { hold: Hold; at: number };
  readonly #alarm = new Alarm(() => this.wake());
  readonly #gates = new Gates<Lane>(
    (lane) => this.#rouse(lane),
    () => this.wake(),
  );
  /** The calls that have yet to hear how long their lane is held, for `onThrottling` or `maxWaitMs`. */
  readonly #unaware = new Map<Lane, Set<Call>>();
  readonly #rounds = new Rounds();
  #isDraining = false;

  constructor(private readonly admission: Admission) {}

  get size(): number {
    return this.#places.size;
  }

  has(call: Call): boolean {
    return this.#places.has(call);
  }

  calls(): Call[] {
    return [...this.#places.keys()];
  }

  /** Whether a new call of this key might have anyone ahead of it. */
  hasLine(key: Key): boolean {
    return this.#ready.size > 0 || this.#lines.has(key);
  }

  hasLane(key: Key, route: Route): boolean {
    return this.#lanes.has(`${key.id} ${route.name}`);
  }

  /** How many calls a new one would find ahead of it in its lane. */
  laneSize(call: Call): number {
    return this.#lanes.get(this.#laneName(call))?.calls.size ?? 0;
  }

  /** What a waiting call was last held for, and when. */
  holdOf(call: Call): { hold: Hold; at: number } | undefined {
    const held = this.#places.get(call)?.lane.held ?? this.#lanes.get(this.#laneName(call))?.held;
    return held ?? this.#limiterHeld;
  }

  /** Resolves once the call has a permit or is removed, or with a hold that `onThrottling` is to hear of. */
  wait(call: Call): Promise<Hold | undefined> {
    return new Promise((resolve, reject) => {
      const now = performance.now();
      this.#enter(call, { resolve, reject }, this.admission.ownHold(call, now), now);
      this.wake();
    });
  }

  /** Ends a call's wait, if it has one, with no permit. */
  remove(call: Call): void {
    if (!this.has(call)) return;
    this.#dismiss(call).resolve();
    this.wake(...this.admission.gatesOf(call));
  }

  /** Moves waiting calls to where their new routes or priorities put them. */
  refile(calls: Iterable<Call>): void {
    const now = performance.now();
    for (const call of calls) if (this.has(call)) this.#enter(call, this.#dismiss(call), undefined, now);
    this.wake();
  }

  /** Looks again at what waits at these gates, and at whatever the limiter's own limits were holding. */
  wake(...gates: string[]): void {
    for (const gate of gates) this.#gates.wake(gate);
    // A user's algorithm may make a request of its own while it is asked.
    if (this.#isDraining) return;
    this.#isDraining = true;
    const short = new Map<string, Hold>();
    while (this.#ready.size && this.#step(this.#ready.first()!.item, short, performance.now()));
    this.#isDraining = false;
    if (!this.#ready.size && this.#limiterHeld) this.#holdAll(undefined);
  }

  /** Looks again at a key, any part of which may have changed, or with no key at everything. */
  wakeAll(key?: Key): void {
    const lanes = key ? (this.#lines.get(key)?.lanes ?? []) : this.#lanes.values();
    for (const lane of lanes) if (!key || lane.held?.wakesAll) this.#rouse(lane);
    this.wake(key?.id ?? '');
  }

  /** Deals with the first call of a lane. False if the limiter's own limits hold it, and so all calls. */
  #step(lane: Lane, short: Map<string, Hold>, now: number): boolean {
    const call = lane.calls.first()!.item;
    try {
      const own = this.admission.ownHold(call, now);
      if (this.#laneName(call, own) !== lane.name) return this.#move(call, lane, own, now);
      const wait = own ? sideWait(call, own) : this.#keyWait(call, short, now);
      const hold = wait?.hold ?? this.admission.limiterHold(call, now);
      if (hold) this.admission.checkWait(call, hold, now);
      if (hold) narrateWait(call.key, hold);

      lane.hold(wait, now);
      if (hold && !wait) this.#gates.leave(lane);
      if (wait) this.#sleep(lane, wait, now);
      else if (hold) this.#holdAll({ hold, at: now });
      else this.#serve(this.#probeFor(call, short, now));
      return !hold || wait !== undefined || !this.has(call);
    } catch (error) {
      this.#dismiss(call).reject(error);
      return true;
    }
  }

  #keyWait(call: Call, short: Map<string, Hold>, now: number): Wait | undefined {
    return this.admission.keyWait(call, this.#companyOf(call), short, now);
  }

  #companyOf(call: Call) {
    return this.#places.get(call)!.lane.company(this.#lines.get(call.key)!.size);
  }

  #serve(call: Call): void {
    this.admission.grant(call, this.#companyOf(call));
    this.#dismiss(call, true).resolve();
  }

  /** The server's wait ends for a whole side lane. Other holds may come back, so they let out one call at a time. */
  #move(call: Call, from: Lane, own: Hold | undefined, now: number): true {
    this.#enter(call, this.#dismiss(call), own, now);
    if (own || !from.isSide || !from.calls.size || from.held?.hold.stated) return true;
    from.hold(undefined, now);
    this.#sleep(from, { hold: pending(), gate: `after ${call.order}` }, now);
    return true;
  }

  #sleep(lane: Lane, wait: Wait, now: number): void {
    this.#ready.delete(lane);
    this.#gates.sleep(lane, lane.calls.first()!.rank, wait, now);
    this.#tell(lane, wait.hold, now);
  }

  #holdAll(held: { hold: Hold; at: number } | undefined): void {
    this.#limiterHeld = held;
    this.admission.watchLimiter(held?.hold);
    if (!held) return this.#alarm.clear();
    this.#alarm.set(lookAgainMs(held.hold.recheckMs));
    if (isThrottling(held.hold))
      for (const lane of this.#unaware.keys()) this.#tell(lane, held.hold, held.at);
  }

  /** All in a lane wait at least as long as its first. Each hears so once, or is rejected if that is too long for it. */
  #tell(lane: Lane, hold: Hold, now: number): void {
    if (!isThrottling(hold)) return;
    for (const call of this.#unaware.get(lane) ?? []) {
      try {
        this.admission.checkWait(call, hold, now);
        if (this.admission.mustTell(call)) this.#dismiss(call).resolve(hold);
      } catch (error) {
        this.#dismiss(call).reject(error);
      }
    }
    this.#unaware.delete(lane);
  }

  /** Who goes in a call's turn. To test a pause, that is the call least like those refused, so that they do not speak for the rest. */
  #probeFor(call: Call, short: Map<string, Hold>, now: number): Call {
    const scope = this.admission.pausedScope(call);
    if (scope === undefined) return call;
    const own = [this.#places.get(call)!.lane, this.#lanes.get(`${call.key.id} ${scope}`) ?? []].flat();
    const lanes = scope === WHOLE_KEY ? [...this.#lines.get(call.key)!.lanes] : own;
    const bests = lanes.map(({ calls }) => calls.items().reduce((a, b) => (byUnlikeness(b, a) < 0 ? b : a)));
    const mayGo = (other: Call) =>
      !this.#keyWait(other, short, now) &&
      !this.admission.limiterHold(other, now) &&
      !this.admission.isHeldAside(other, now);
    return bests.sort(byUnlikeness).find(mayGo) ?? call;
  }

  #enter(
    call: Call,
    ends: Omit<Place, 'lane' | 'rank'> & Partial<Place>,
    own: Hold | undefined,
    now: number,
  ) {
    const name = this.#laneName(call, own);
    const lane = this.#lanes.get(name) ?? new Lane(name, own !== undefined);
    const rank = this.#rounds.join(call, this.#lanes.get(this.#laneName(call))?.calls.first()?.rank);
    this.#lanes.set(name, lane);
    this.#places.set(call, { ...ends, lane, rank });
    lane.add(call, rank, ends.lane);
    if (own || this.admission.mustTell(call) || call.facts.maxWaitMs < Infinity)
      this.#unaware.set(lane, (this.#unaware.get(lane) ?? new Set()).add(call));
    if (own) {
      lane.hold(sideWait(call, own), now);
      return this.#sleep(lane, lane.held!, now);
    }
    const line = this.#lines.get(call.key) ?? { lanes: new Set(), size: 0 };
    this.#lines.set(call.key, { lanes: line.lanes.add(lane), size: line.size + 1 });
    this.#advance(lane);
    for (const gate of this.admission.gatesOf(call)) this.#gates.wake(gate);
  }

  #dismiss(call: Call, served = false): Place {
    const place = this.#places.get(call)!;
    const { lane } = place;
    this.#places.delete(call);
    this.#unaware.get(lane)?.delete(call);
    this.#rounds.leave(call, served);
    lane.delete(call);
    if (!lane.isSide) {
      const line = this.#lines.get(call.key)!;
      if (!lane.calls.size) line.lanes.delete(lane);
      if (!--line.size) this.#lines.delete(call.key);
      this.#gates.wake(`after ${call.order}`);
    }
    this.#advance(lane);
    return place;
  }

  /** Has a lane looked at again, since its first call may have changed, or drops it if it is empty. */
  #advance(lane: Lane): void {
    const first = lane.calls.first();
    if (first) {
      this.#rouse(lane);
      return this.#gates.advance(lane, first.rank);
    }
    this.#lanes.delete(lane.name);
    this.#unaware.delete(lane);
    this.#ready.delete(lane);
    this.#gates.leave(lane);
  }

  #rouse(lane: Lane): void {
    this.#ready.set(lane, lane.calls.first()!.rank);
  }

  #laneName(call: Call, own?: Hold): string {
    // With one slot the queue keeps the order, as long as no write can pass another.
    const route = this.admission.isSerial && call.method !== 'get' ? 'writes' : call.route.name;
    if (own) return `${call.key.id}, ${JSON.stringify(own.gate)} ${route}`;
    // Calls that seem to be at fault themselves stand apart, or they would hold up the others.
    const isApart = route !== 'writes' && isSuspect(call.refused);
    return `${call.key.id} ${isApart ? 'suspects ' : ''}${route}`;
  }
}

/** A wait that the server has asked for is on the clock of its key, which a store may correct. */
const sideWait = ({ key }: Call, hold: Hold): Wait => ({
  hold,
  gate: hold.gate!,
  cell: hold.stated ? key.cell : undefined,
});

/** Least refused itself, and then from the far end of the queue. */
function byUnlikeness(a: Call, b: Call): number {
  const refusals = (a.refused?.count ?? 0) - (b.refused?.count ?? 0);
  return refusals || b.facts.priority - a.facts.priority || b.order - a.order;
}
