// What changes when several workers share a key's state: leases, and taking turns.
import { scale } from '../model/cost.js';
import { holdOf } from '../pacing/admission.js';
import { lose } from '../pacing/reports.js';
import { pending, type Hold } from '../pacing/hold.js';
import { budgetsFor, type Call, type KeyState, type Rules, type Worker } from '../pacing/state.js';

export const HEARTBEAT_MS = 1000;
const LEASE_MS = 3 * HEARTBEAT_MS;
/** Long enough for every waiting worker to have looked. */
const TURN_MS = 50;

/** Writes off what dead workers had in flight, as requests that got no answer. */
export function reap(state: KeyState, me: string, now: number): void {
  const workers = (state.workers = state.workers?.filter((worker) => worker.until > now) ?? []);
  state.flights = state.flights.filter((flight) => {
    if (flight.worker === me || workers.some(({ id }) => id === flight.worker)) return true;
    for (const budget of budgetsFor(state, flight.route)) lose(budget, { load: flight, jitter: 0 }, now);
    return false;
  });
}

/** Renews a worker's lease, no more often than it has to, or gives it up if it holds nothing. */
export function renewLease(state: KeyState, me: string, waiting: boolean, now: number): void {
  const worker = workerOf(state, me);
  worker.waiting = waiting;
  if (worker.until < now + LEASE_MS - HEARTBEAT_MS / 2) worker.until = now + LEASE_MS;
  if (!waiting && now >= worker.turnEnds && !state.flights.some((flight) => flight.worker === me)) {
    state.workers = state.workers!.filter((other) => other !== worker);
  }
}

/** In one turn a worker takes no more than leaves as much for each of the others that wait. */
export function turnHold(
  state: KeyState,
  me: string,
  call: Call,
  rules: Rules,
  now: number,
): Hold | undefined {
  const worker = state.workers?.find(({ id }) => id === me);
  if (!worker || now >= worker.turnEnds) return undefined;
  const others = state.workers!.filter((other) => other.waiting && other !== worker).length;
  return others && holdOf(state, { ...call, ...scale(call, 1 + worker.taken * others) }, rules, now)
    ? pending(worker.turnEnds - now)
    : undefined;
}

export function countTurn(state: KeyState, me: string, now: number): void {
  const worker = workerOf(state, me);
  if (now >= worker.turnEnds)
    Object.assign(worker, {
      taken: 0,
      turnEnds: now + TURN_MS,
      until: Math.max(worker.until, now + TURN_MS),
    });
  worker.taken++;
}

function workerOf(state: KeyState, id: string): Worker {
  let worker = (state.workers ??= []).find((worker) => worker.id === id);
  if (!worker) state.workers.push((worker = { id, until: 0, waiting: false, taken: 0, turnEnds: 0 }));
  return worker;
}

/**
 * Joins the stored state with our own copy. We are the authority on our own flights, which makes a
 * lost or repeated write harmless. After an outage, what we learned alone counts where it is newer.
 */
export function join(stored: KeyState, own: KeyState, me: string, afterOutage: boolean): KeyState {
  stored.flights = [
    ...stored.flights.filter(({ worker }) => worker !== me),
    ...own.flights.filter(({ worker }) => worker === me),
  ];
  if (!afterOutage) return stored;

  const best = <T>(items: T[], idOf: (item: T) => string, rank: (item: T) => number) => [
    ...new Map(items.sort((a, b) => rank(a) - rank(b)).map((item) => [idOf(item), item])).values(),
  ];
  return {
    ...stored,
    tick: Math.max(stored.tick, own.tick),
    open: false,
    pause: (own.pause?.until ?? 0) > (stored.pause?.until ?? 0) ? own.pause : stored.pause,
    routes: { ...stored.routes, ...own.routes },
    budgets: best(
      [...stored.budgets, ...own.budgets],
      (budget) => budget.id,
      (budget) => budget.endedAt,
    ),
    logs: best(
      [...stored.logs, ...own.logs],
      (log) => log.perMs + log.unit,
      (log) => log.entries.at(-1)?.[0] ?? 0,
    ),
  };
}
