// All that is known about one key, and the interface of the limits that work on it.
import { vendorNamed } from '../headers/vendors.js';
import type { Load } from '../model/cost.js';
import type { DeclaredLimit } from '../model/declared-limit.js';
import { CONCURRENT } from '../model/info.js';
import type { Outcome } from '../model/outcome.js';
import { costOf, covers, idOf, type Budget, type Mark } from './budget/budget.js';
import { Flights } from './flights.js';
import { CONFIRM_MS, MAX_BACKOFF_MS, type Hold } from './hold.js';
import type { FirstCalls } from './limits/first-calls.js';
import type { Ramp } from './limits/ramp.js';
import type { Traffic } from './limits/traffic.js';
import type { Log } from './log.js';
import type { Controller } from './refusals/controller.js';
import type { Refused } from './refusals/patience.js';
import { budgetIds, type Route, type Routes } from './routes.js';

export interface KeyState {
  vendor?: string;
  /** The limits that the server states, by id, and the routes that draw on each. */
  budgets: Record<string, Budget>;
  routes: Routes;
  /** What refusals have taught, for the whole key and for each route. */
  scopes: Record<string, Scope>;
  /** What declared limits have counted. */
  logs: (Log & { perMs: number; unit: string })[];
  flights: Flights;
  /** The most calls in flight of late, and so the connections that are likely to be open. */
  warm?: { count: number; at: number };
  /** While a store is down: how many workers were last seen. Each keeps to its share of a declared limit. It is not stored. */
  sharers?: number;
  /** upkeep.ts: how many more new routes there may be before old ones are looked for. It is not stored. */
  routesToSweep?: number;
}

/** The name of the scope that covers every route. */
export const WHOLE_KEY = '';

/** What is known of the whole key, or of one route. */
export interface Scope extends Traffic, FirstCalls {
  controller: Controller;
  ramp?: Ramp;
}

/** A call, as the limits see it. */
export interface CallView extends Load {
  route: Route;
  /** Set if its host is a known vendor's. */
  vendor?: string;
  /** How long it has waited, and how long it may be held for something that we merely infer. */
  waitedMs: number;
  patienceMs: number;
  /** The calls that wait with it, itself included. */
  backlog: number;
  /** It is part of a backlog, which has to leave gradually. */
  ramped?: boolean;
  /** How long the newest call in its lane that was never refused has waited. Such a call may test a pause. */
  untriedMs?: number;
  /** Its host has answered before, under any key, and has stated no limit. */
  hostIsSilent?: boolean;
  refused?: Refused;
  /** How long after its reservation it may be sent. */
  slackMs?: number;
}

/** What the limits note when a call is reserved, and get back when it is settled. */
export interface Ticket {
  call: CallView;
  worker: string;
  sentAt: number;
  /** The other calls in flight on its route and on its key, and its place among those sent on each. */
  beside: number;
  besideOnKey: number;
  sequence: number;
  sequenceOnKey: number;
  /** If it could be a witness: its place among those that could, on each. */
  heard?: { key: number; route: number };
  marks: Mark[];
  /** Where it stands in each declared limit's log. */
  entries: { perMs: number; unit: string; at: number; calls: number; weight: number; extraMs: number }[];
}

export interface Rules {
  /** Whether the state is a server's, and whether calls wait on what it says. Declared limits always hold. */
  learns: boolean;
  paced: boolean;
  limits: DeclaredLimit[];
  /** The limits that the last `update` replaced. */
  replaced: DeclaredLimit[];
  coldStartBurst: number;
  maxPauseMs: number;
  giveUpAfterMs: number;
}

/** One kind of limit. All are pure: they touch nothing but the state and the ticket, and the time is an argument. */
export interface Limit {
  /** Why the call has to wait, or `undefined` if it may go. */
  hold(state: KeyState, call: CallView, rules: Rules, now: number): Hold | undefined;
  /** Counts a call that is leaving. */
  reserve(state: KeyState, ticket: Ticket, rules: Rules, now: number): void;
  /** Takes in how it ended. With no outcome, it never reached the server. The controller gives its record of a refusal. */
  settle(
    state: KeyState,
    ticket: Ticket,
    outcome: Outcome | undefined,
    rules: Rules,
    now: number,
  ): Refused | void;
  /** About how long until the last of these calls can go, if a call is out for `answerMs`. */
  drainMs?(state: KeyState, calls: CallView[], rules: Rules, now: number, answerMs: number): number;
}

export const createState = (): KeyState => ({
  budgets: {},
  routes: {},
  scopes: {},
  logs: [],
  flights: new Flights(),
});

export const scopeOf = (state: KeyState, name: string, now: number): Scope =>
  (state.scopes[name] ??= {
    sent: 0,
    unserved: 0,
    activeAt: now,
    idleMs: 0,
    controller: {
      phase: { name: 'open' },
      witnesses: [],
      meter: { start: { ms: now, served: 0 } },
      accepted: 0,
      proof: 0,
      pauseMs: 0,
      heard: 0,
    },
  });

/** Refusals mostly come back fast, so a call that has been out for this long is taken to be accepted. */
export const confirmMs = ({ refusalMs = 0 }: Scope) =>
  Math.min(MAX_BACKOFF_MS, Math.max(CONFIRM_MS, 1.5 * refusalMs));

/** The names of the two scopes that a call is in. */
export const scopeNames = ({ route }: CallView) => [WHOLE_KEY, route.name];

/** A call in one of its scopes: its place among the calls sent, and the others in flight when it left. */
export interface Place {
  name: string;
  scope: Scope;
  controller: Controller;
  sequence: number;
  beside: number;
}

export function placesOf(state: KeyState, ticket: Ticket, now: number): [key: Place, route: Place] {
  const place = (name: string, sequence: number, beside: number) => {
    const scope = scopeOf(state, name, now);
    // A state that has lost its hints counts from 0 again, so a ticket from before that may be ahead of it.
    return { name, scope, controller: scope.controller, sequence: Math.min(scope.sent, sequence), beside };
  };
  return [
    place(WHOLE_KEY, ticket.sequenceOnKey, ticket.besideOnKey),
    place(ticket.call.route.name, ticket.sequence, ticket.beside),
  ];
}

export const inScope = (name: string, route: Route) => name === WHOLE_KEY || name === route.name;

/** The budgets that a route is known, or else assumed, to draw on. */
export function budgetsFor(state: KeyState, route: Route): Budget[] {
  const budgets: Budget[] = [];
  for (const id of budgetIds(state, route)) if (state.budgets[id]) budgets.push(state.budgets[id]);
  return budgets;
}

/** The budgets that a refusal shows to be empty, and that so explain it. */
export const spentBy = (state: KeyState, { call }: Ticket, { limits, partition }: Outcome) =>
  limits.flatMap((report) => {
    const budget = state.budgets[idOf(report, partition ?? call.route.partition)];
    return budget && report.quotaUnit !== CONCURRENT && !covers(report.remaining, costOf(budget, call))
      ? budget
      : [];
  });

/** The limits that a call's vendor documents. If the vendor has partitions, they are those of the call's. */
export function vendorLimits(
  state: KeyState,
  { vendor, route }: CallView,
  { paced }: Rules,
): DeclaredLimit[] {
  const { limits = [], partition } = vendorNamed(vendor ?? state.vendor) ?? {};
  return paced && (!partition || route.partition !== undefined) ? limits : [];
}

/** Whether the server states a limit for a call. */
export const isStated = (state: KeyState, { route }: CallView) => budgetsFor(state, route).length > 0;

/** The calls in flight in one of a route's two scopes. */
export const inFlightIn = ({ flights }: KeyState, name: string, route: Route) =>
  name === WHOLE_KEY ? flights.total : flights.on(route);
