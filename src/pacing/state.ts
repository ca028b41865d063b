// All that is known about one key, as plain data, and the interface of the limits that work on it.
import type { Load } from '../model/cost.js';
import type { DeclaredLimit } from '../model/declared-limit.js';
import type { Outcome } from '../model/outcome.js';
import type { Budget, Mark } from './budget/budget.js';
import type { Hold } from './hold.js';
import type { Log } from './log.js';
import { budgetIds, type Route, type Routes } from './routes.js';

export interface KeyState {
  vendor?: string;
  /** The limits that the server states, by id, and the routes that draw on each. */
  budgets: Record<string, Budget>;
  routes: Routes;
  /** What refusals have taught, for the whole key and for each route. */
  scopes: Record<string, Scope>;
  /** Set from a route's refusal until a call on another shows whether it applies to them all. */
  doubt?: { since: number; routes: number; probeAt?: number };
  /** What declared limits have counted. */
  logs: (Log & { perMs: number; unit: string })[];
  flights: Flight[];
  /** The most calls in flight of late, and so the connections that are likely to be open. */
  warm?: { count: number; at: number };
}

/** The name of the scope that covers every route. */
export const WHOLE_KEY = '';

/** What is known of the whole key, or of one route. Each part belongs to the file that is named beside it. */
export interface Scope {
  /** learned.ts: the calls sent, when one last left or ended, and about how long an answer takes. */
  sent: number;
  activeAt: number;
  answerMs?: number;
  /** learned.ts: the calls accepted since the last recovery, and when that was, moved up by any time spent idle. */
  run: { since: number; accepted: number };
  pace?: Pace;
  /** ramp.ts: how many calls may be unconfirmed, and how many were `at` a time. It counts only calls sent `since` it began. */
  ramp?: { size: number; unconfirmed: number; at: number; since: number; opened: boolean };
  /** pause.ts */
  pause?: Pause;
  streak?: Streak;
  /** blame.ts: when it was last refused with no long Retry-After. */
  briefAt?: number;
  /** crowd.ts: how many calls were in flight at its refusals, how unsure that is, in how many pauses, and the last of them. */
  crowd?: {
    fewest: number;
    most: number;
    blur: number;
    times: number;
    sent: number;
    at: number;
    told?: boolean;
  };
  /** budgets.ts: when its calls left, until its first answer has shown which budgets they drew on. */
  firstSends?: number[];
}

/** A rate that refusals have taught. */
export interface Pace {
  /** Calls a millisecond at `learnedAt`. It doubles in `riseMs`. */
  rate: number;
  learnedAt: number;
  riseMs: number;
  /** The calls that were accepted before the first refusal of all. */
  burst: number;
  /** When the last call was due. */
  lastAt: number;
}

/** From a refusal until a good answer. */
export interface Streak {
  /** The first refusal, and the last. */
  since: number;
  at: number;
  /** When the time to giving up started. */
  from: number;
  probes: number;
  givenUp?: boolean;
}

/** From a refusal until a probe is accepted. */
export interface Pause {
  /** The first refusal, and the last. */
  since: number;
  at: number;
  until: number;
  /** The server named the time. */
  told?: boolean;
  /** When the probe left, if it is out. */
  probeAt?: number;
  /** The pace at which the scope was refused. */
  before?: Pace;
}

/** Calls in flight that left together: from one worker, on one route, at about one time. */
export interface Flight {
  worker: string;
  route: Route;
  at: number;
  count: number;
}

/** A request, as the limits see it. */
export interface Call extends Load {
  route: Route;
  /** How long it has waited, and how long it may be held for something that we merely infer. */
  waitedMs: number;
  patienceMs: number;
  /** The calls that wait with it, itself included. */
  backlog: number;
  /** How long after its reservation it may be sent. */
  slackMs?: number;
}

/** What the limits note when a call is reserved, and get back when it is settled. */
export interface Ticket {
  call: Call;
  worker: string;
  sentAt: number;
  /** The other calls in flight on its route and on its key, and its place among those sent on its route. */
  beside: number;
  besideOnKey: number;
  sequence: number;
  /** The scope whose pause it tests, or `'doubt'`. */
  probes?: string;
  /** Once it is settled: its route as the answer has shown it, and what a refusal was put down to. */
  answeredRoute?: Route;
  blame?: 'scope' | 'budget' | 'call';
  marks: Mark[];
  /** Where it stands in each declared limit's log. */
  entries: { perMs: number; unit: string; at: number; calls: number }[];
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
  hold(state: KeyState, call: Call, rules: Rules, now: number): Hold | undefined;
  /** Counts a call that is leaving. */
  reserve(state: KeyState, ticket: Ticket, rules: Rules, now: number): void;
  /** Takes in how it ended. With no outcome, it never reached the server. */
  settle(state: KeyState, ticket: Ticket, outcome: Outcome | undefined, rules: Rules, now: number): void;
  /** About how long until the last of these calls can go, if a call is out for `answerMs`. */
  drainMs?(state: KeyState, calls: Call[], rules: Rules, now: number, answerMs: number): number;
}

export const createState = (): KeyState => ({ budgets: {}, routes: {}, scopes: {}, logs: [], flights: [] });

export const scopeOf = (state: KeyState, name: string, now: number): Scope =>
  (state.scopes[name] ??= { sent: 0, activeAt: now, run: { since: now, accepted: 0 } });

/** The names of the two scopes that a call is in. */
export const scopeNames = ({ route }: Call) => [WHOLE_KEY, route.name];

export const inScope = (name: string, route: Route) => name === WHOLE_KEY || name === route.name;

/** The budgets that a route is known, or else assumed, to draw on. */
export function budgetsFor(state: KeyState, route: Route): Budget[] {
  const budgets: Budget[] = [];
  for (const id of budgetIds(state, route)) if (state.budgets[id]) budgets.push(state.budgets[id]);
  return budgets;
}

export function inFlight({ flights }: KeyState, counts: (flight: Flight) => boolean = () => true): number {
  let sum = 0;
  for (const flight of flights) if (counts(flight)) sum += flight.count;
  return sum;
}
