// What changes when several workers share a state: who is alive, and whose turn it is.
import { scale } from '../model/cost.js';
import { holdOf } from '../pacing/decide.js';
import { Flights, type Flight } from '../pacing/flights.js';
import { pending, type Hold } from '../pacing/hold.js';
import { pauseOf } from '../pacing/refusals/controller.js';
import type { CallView, KeyState, Rules, Scope } from '../pacing/state.js';

export interface Worker {
  id: string;
  /** Past this it is taken for dead. */
  until: number;
  waiting: boolean;
  /** What it has taken in its current turn, and when that turn ends. */
  taken: number;
  turnEnds: number;
}

export interface SharedState extends KeyState {
  workers: Worker[];
}

export const HEARTBEAT_MS = 1000;
const ALIVE_MS = 3 * HEARTBEAT_MS;
/** This leaves nine tenths of a record's writes to the calls. */
const IDLE_ROUND_TRIPS = 20;
/** Long enough for every waiting worker to have looked. */
const TURN_MS = 50;

export const flightsOf = ({ flights }: KeyState, id: string) =>
  flights.all().filter(({ worker }) => worker === id);

/** Frees the slots of dead workers. What they spent stays spent. */
export function reap(state: SharedState, me: string, now: number): void {
  const workers = (state.workers = state.workers.filter((worker) => worker.until > now));
  const isAlive = ({ worker }: Flight) => worker === me || workers.some(({ id }) => id === worker);
  state.flights = new Flights(state.flights.all().filter(isAlive));
}

/** The other workers that wait on a state. */
export const rivalsOf = ({ workers }: SharedState, me: string) =>
  workers.filter(({ id, waiting }) => waiting && id !== me).length;

/**
 * Shows that a worker is alive, and says whether the others need to hear of it yet. A record takes one write in each
 * round trip, so in a large fleet a worker that holds no slot shows it less often.
 */
export function beat(
  state: SharedState,
  me: string,
  waiting: boolean,
  roundTripMs: number,
  now: number,
): boolean {
  const worker = workerOf(state, me);
  const holdsSlots = flightsOf(state, me).length > 0;
  const aliveMs = holdsSlots
    ? ALIVE_MS
    : Math.max(ALIVE_MS, IDLE_ROUND_TRIPS * state.workers.length * roundTripMs);
  const isDue = worker.until - now < aliveMs * (holdsSlots ? 5 / 6 : 1 / 2);
  const isNews = (waiting && !worker.waiting) || (isDue && (waiting || holdsSlots));
  worker.waiting = waiting;
  worker.until = now + aliveMs;
  return isNews;
}

/** In one turn a worker takes no more than leaves as much for each of the others that wait. */
export function turnHold(
  state: SharedState,
  me: string,
  call: CallView,
  rules: Rules,
  now: number,
): Hold | undefined {
  const worker = state.workers.find(({ id }) => id === me);
  if (!worker || now >= worker.turnEnds) return undefined;
  const others = rivalsOf(state, me);
  return others && !hasRoom(state, call, 1 + worker.taken * others, rules, now)
    ? pending(worker.turnEnds - now)
    : undefined;
}

/** Whether this many such calls could go at once. */
export const hasRoom = (state: KeyState, call: CallView, calls: number, rules: Rules, now: number) =>
  !holdOf(state, { ...call, ...scale(call, calls) }, rules, now);

export function countTurn(state: SharedState, me: string, now: number): void {
  const worker = workerOf(state, me);
  if (now >= worker.turnEnds)
    Object.assign(worker, {
      taken: 0,
      turnEnds: now + TURN_MS,
      until: Math.max(worker.until, now + TURN_MS),
    });
  worker.taken++;
}

function workerOf({ workers }: SharedState, id: string): Worker {
  let worker = workers.find((worker) => worker.id === id);
  if (!worker) workers.push((worker = { id, until: 0, waiting: false, taken: 0, turnEnds: 0 }));
  return worker;
}

const pausedUntil = (scope?: Scope) => (scope && pauseOf(scope)?.until) ?? 0;

/** After an outage, what we learned alone counts where it is newer or binds for longer. */
export function rejoin(stored: SharedState, own: KeyState): void {
  stored.vendor ??= own.vendor;
  Object.assign(stored.routes, own.routes);
  for (const [id, budget] of Object.entries(own.budgets))
    if (!(stored.budgets[id]! && stored.budgets[id].at >= budget.at)) stored.budgets[id] = budget;
  for (const [name, scope] of Object.entries(own.scopes))
    if (pausedUntil(scope) > pausedUntil(stored.scopes[name])) stored.scopes[name] = scope;
  for (const log of own.logs) {
    const twin = stored.logs.find(({ perMs, unit }) => perMs === log.perMs && unit === log.unit);
    if (!twin) stored.logs.push(log);
    else if ((log.entries.at(-1)?.[0] ?? 0) > (twin.entries.at(-1)?.[0] ?? 0)) Object.assign(twin, log);
  }
}
