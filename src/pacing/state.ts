// All that is known about one key, as plain JSON, so that a store can share it.
import type { Load } from '../model/cost.js';
import { capacityOf, costOf, levelOf, resetOf, type Budget } from './budget.js';
import type { Mark } from './reports.js';
import { budgetIds, type Route, type Routes } from './routes.js';
import type { DeclaredLimit, Log } from './windows.js';

export interface KeyState {
  /** Counts the requests that have ended. Ticks order events where times could tie. */
  tick: number;
  /** Counts those that ended with no report. */
  lost: number;
  /** False until the first answer, and from a refusal until the first good answer after it. */
  open: boolean;
  pause?: Pause;
  budgets: Budget[];
  routes: Routes;
  flights: Flight[];
  logs: Log[];
  /** The processes that share the key through a store. */
  workers?: Worker[];
}

export interface Pause {
  at: number;
  until: number;
  /** Refusals in a row before this one. */
  strikes: number;
}

/** Like requests in flight, added up. */
export interface Flight extends Load {
  worker: string;
  route: Route;
  probe: boolean;
  /** The units in `amounts`. */
  units: string;
  since: number;
}

export interface Worker {
  id: string;
  /** The end of its lease: past this, it is taken for dead. */
  until: number;
  waiting: boolean;
  /** What it has taken in its current turn, and when that turn ends. */
  taken: number;
  turnEnds: number;
}

/** A request, as admission sees it. */
export interface Call extends Load {
  route: Route;
}

/** Proof that a call was admitted, to be handed back when it ends. */
export interface Ticket {
  call: Call;
  probe: boolean;
  sentAt: number;
  tick: number;
  lost: number;
  marks: Mark[];
}

export interface Rules {
  /** Whether calls wait on what the server reports. */
  paced: boolean;
  limits: DeclaredLimit[];
  coldStartBurst: number;
  maxPauseMs: number;
  quotaLowThreshold: number;
}

export const createState = (): KeyState => ({
  tick: 0,
  lost: 0,
  open: false,
  pause: undefined,
  budgets: [],
  routes: {},
  flights: [],
  logs: [],
});

/** When a paused key may be probed: one absurd header must not shut it for good. */
export const resumeAt = ({ pause }: KeyState, rules: Rules) =>
  pause ? Math.min(pause.until, pause.at + rules.maxPauseMs) : -Infinity;

export function budgetsFor({ routes, budgets }: KeyState, route: Route): Budget[] {
  if (!budgets.length) return budgets;
  const ids = budgetIds(routes, route, budgets);
  return budgets.length === 1 && ids[0] === budgets[0]!.id
    ? budgets
    : budgets.filter(({ id }) => ids.includes(id));
}

export const flightsOn = ({ routes, budgets, flights }: KeyState, { id }: Budget) =>
  flights.length ? flights.filter(({ route }) => budgetIds(routes, route, budgets).includes(id)) : flights;

export function countOf(flights: Flight[]): number {
  let sum = 0;
  for (const flight of flights) sum += flight.count;
  return sum;
}

export function costInFlight(budget: Budget, flights: Flight[]): number {
  let sum = 0;
  for (const flight of flights) sum += costOf(budget, flight);
  return sum;
}

/** Until when forgetting the key could get a call refused. Anything else, one probe learns again. */
export function bindsUntil(state: KeyState, now: number): number {
  return Math.max(
    state.pause?.until ?? 0,
    ...state.logs.map((log) => (log.entries.at(-1)?.[0] ?? -Infinity) + log.perMs),
    ...state.budgets.map((budget) => {
      const { refillPerSecond, quota } = budget.info;
      const level = levelOf(budget, now);
      if (level >= Math.max(1, (quota ?? 0) / 2)) return 0;
      return refillPerSecond && quota
        ? now + ((capacityOf(budget) - level) / refillPerSecond) * 1000
        : resetOf(budget);
    }),
  );
}
