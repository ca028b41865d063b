// The two changes to a key's state: a call leaves, and it ends.
import { add } from '../model/cost.js';
import type { RateLimitInfo } from '../model/info.js';
import { isNew } from './admission.js';
import { costOf, covers, isDue, idOf, type Budget } from './budget.js';
import { backoff } from './hold.js';
import { createBudget, lose, report, type Mark } from './reports.js';
import { learnRoute } from './routes.js';
import {
  budgetsFor,
  costInFlight,
  countOf,
  flightsOn,
  resumeAt,
  type Call,
  type KeyState,
  type Rules,
  type Ticket,
} from './state.js';
import { enterWindows, leaveWindows } from './windows.js';

/** How a request that was sent has ended. */
export interface Outcome {
  /** `undefined` if no answer came. */
  status?: number;
  limits: RateLimitInfo[];
  /** Whether the server refused it for its rate, and for how long, if it said. */
  refused: boolean;
  retryAfterMs?: number;
  /** Random, from 0 to 1. */
  jitter: number;
}

const MAX_BUDGETS = 64;

export function depart(state: KeyState, worker: string, call: Call, rules: Rules, now: number): Ticket {
  let probe = !state.open || isNew(state, call);
  const marks = budgetsFor(state, call.route).map((budget): Mark => {
    const due = isDue(budget, call, now, rules.maxPauseMs);
    probe ||= due;
    budget.sentAt = now;
    return { id: budget.id, ended: budget.ended, due };
  });
  const ticket = { call, probe, sentAt: now, tick: state.tick, lost: state.lost, marks };
  countFlight(state, worker, ticket, 1);
  if (rules.limits.length) enterWindows(state.logs, rules.limits, call, now);
  return ticket;
}

/**
 * Ends a call; with no outcome, as if it had never been admitted.
 * Returns the reported limits that are below the threshold for the first time in their window.
 */
export function land(
  state: KeyState,
  worker: string,
  ticket: Ticket,
  outcome: Outcome | undefined,
  rules: Rules,
  now: number,
): RateLimitInfo[] {
  const { call } = ticket;
  countFlight(state, worker, ticket, -1);
  if (state.logs.length) leaveWindows(state.logs, call, ticket.sentAt, outcome && now);
  if (!outcome) return [];

  const { status, refused, jitter } = outcome;
  const tick = ++state.tick;
  // A quota of 0 is a way of refusing, not a size to learn.
  const limits = refused ? outcome.limits.filter((info) => info.quota !== 0) : outcome.limits;
  const budgets = limits.map((info) => budgetFor(state, info, now));
  if (budgets.length) learnRoute(state.routes, call.route, budgets);
  else landSilent(state, ticket, outcome, now);

  const crossed: RateLimitInfo[] = [];
  for (let index = 0; index < limits.length; index++) {
    const info = limits[index]!;
    const budget = budgets[index]!;
    const flights = flightsOn(state, budget);
    const ending = {
      load: call,
      mark: markOf(ticket, budget),
      sentAt: ticket.sentAt,
      sentTick: Math.min(ticket.tick, tick - 1),
      tick,
      lostMeanwhile: Math.max(0, state.lost - ticket.lost),
      flying: countOf(flights),
      flyingCost: costInFlight(budget, flights),
      jitter,
    };
    report(budget, info, ending, now);
    if (info.remainingPercentage! < rules.quotaLowThreshold && !budget.low) {
      budget.low = true;
      crossed.push(info);
    }
  }

  // An answer to a request from before the pause ended says nothing of how things stand after it.
  const current = ticket.sentAt >= resumeAt(state, rules);
  if (refused) {
    const spent = budgets.filter((budget) => !covers(budget.info.remaining, costOf(budget, call)));
    pauseFor(state, outcome, spent, current, now);
  } else if (current && (status! < 500 || limits.length)) {
    state.open = true;
    state.pause = undefined;
  }
  return crossed;
}

/** Silence means no limit only from a route that has none, or whose windows have all ended. */
function landSilent(
  state: KeyState,
  ticket: Ticket,
  { status, refused, jitter }: Outcome,
  now: number,
): void {
  const { call } = ticket;
  const budgets = budgetsFor(state, call.route);
  if (!refused && status! < 400 && budgets.every((budget) => markOf(ticket, budget)?.due)) {
    return learnRoute(state.routes, call.route, []);
  }
  if (!refused && status! < 500) learnRoute(state.routes, call.route, budgets);
  state.lost++;
  for (const budget of budgets) lose(budget, { load: call, mark: markOf(ticket, budget), jitter }, now);
}

const markOf = ({ marks }: Ticket, { id }: Budget) => marks.find((mark) => mark.id === id);

function pauseFor(state: KeyState, outcome: Outcome, spent: Budget[], current: boolean, now: number): void {
  const { pause } = state;
  const asked =
    outcome.retryAfterMs || (outcome.limits.find((info) => info.quota === 0)?.resetSeconds ?? 0) * 1000;
  if (asked) {
    // Retry-After outranks the reset.
    for (const budget of spent) budget.earliest = budget.latest = now + asked;
  } else if (spent.some((budget) => budget.timed || budget.info.refillPerSecond)) {
    // An empty budget explains the refusal and knows its own time, so the other buckets go on.
    state.open ||= !pause;
    return;
  }
  state.open = false;
  if (current || !pause) {
    const strikes = pause ? pause.strikes + 1 : 0;
    state.pause = { at: now, until: now + (asked || backoff(strikes, outcome.jitter)), strikes };
  } else {
    // The rest of a refused burst is not another strike.
    pause.until = Math.max(pause.until, now + asked);
  }
}

function budgetFor(state: KeyState, info: RateLimitInfo, now: number): Budget {
  for (const budget of state.budgets) if (budget.id === idOf(info)) return budget;
  if (state.budgets.length >= MAX_BUDGETS) state.budgets.sort((a, b) => b.endedAt - a.endedAt).pop();
  const budget = createBudget(info, now);
  state.budgets = state.budgets.concat(budget);
  return budget;
}

/** Adds a call to the requests in flight, or takes it off. */
function countFlight(state: KeyState, worker: string, { call, probe, sentAt }: Ticket, sign: 1 | -1): void {
  const { route, amounts } = call;
  const units = amounts ? Object.keys(amounts).join() : '';
  const { flights } = state;
  const index = flights.findIndex(
    (f) => f.route.name === route.name && f.probe === probe && f.units === units && f.worker === worker,
  );
  const flight = index < 0 ? undefined : flights[index]!;
  if (!flight) {
    if (sign > 0)
      flights.push({
        worker,
        route,
        probe,
        units,
        since: sentAt,
        count: 1,
        amounts: amounts && { ...amounts },
      });
  } else if ((flight.count += sign) === 0) {
    flights[index] = flights[flights.length - 1]!;
    flights.pop();
  } else {
    for (const unit in amounts) flight.amounts![unit] = add(flight.amounts![unit]!, sign * amounts[unit]!);
  }
}
