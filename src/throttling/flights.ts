// The two changes to a key's state: a call leaves, and it ends.
import { add } from '../cost.js';
import type { RateLimitInfo } from '../headers/info.js';
import { isNew } from './admission.js';
import { costOf, covers, idOf, isDue, type Budget } from './budget.js';
import { backoff } from './hold.js';
import { createBudget, lose, report } from './reports.js';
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
  const marks = budgetsFor(state, call.route).map((budget) => {
    budget.sentAt = now;
    return {
      id: budget.id,
      ended: budget.ended,
      due: isDue(budget, costOf(budget, call), now, rules.maxPauseMs),
    };
  });
  const probe = !state.open || isNew(state, call) || marks.some((mark) => mark.due);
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
  const { call, marks } = ticket;
  countFlight(state, worker, ticket, -1);
  leaveWindows(state.logs, call, ticket.sentAt, outcome && now);
  if (!outcome) return [];

  const { status, refused, jitter } = outcome;
  const tick = ++state.tick;
  const answered = status !== undefined && status < 500;
  // A quota of 0 is a way of refusing, not a size to learn.
  const limits = outcome.limits.filter((info) => info.quota !== 0);
  const ids = limits.map(idOf);
  const markOf = (id: string) => marks.find((mark) => mark.id === id);

  const unreported = budgetsFor(state, call.route).filter((budget) => !ids.includes(budget.id));
  // Silence means no limit only from a route that has none, or whose windows have all ended.
  const lapsed = !refused && status! < 400 && unreported.every((budget) => markOf(budget.id)?.due);
  if (limits.length || lapsed) {
    learnRoute(state.routes, call.route, ids, limits);
  } else {
    if (answered && !refused)
      learnRoute(
        state.routes,
        call.route,
        unreported.map((budget) => budget.id),
        [],
      );
    state.lost++;
    for (const budget of unreported) lose(budget, { load: call, mark: markOf(budget.id), jitter }, now);
  }

  const crossed: RateLimitInfo[] = [];
  const spent: Budget[] = [];
  limits.forEach((info, index) => {
    const budget = budgetFor(state, ids[index]!, info, now);
    const flights = flightsOn(state, budget);
    report(
      budget,
      info,
      {
        load: call,
        mark: markOf(budget.id),
        sentAt: ticket.sentAt,
        sentTick: Math.min(ticket.tick, tick - 1),
        tick,
        lostMeanwhile: Math.max(0, state.lost - ticket.lost),
        flying: countOf(flights),
        flyingCost: costInFlight(budget, flights),
        jitter,
      },
      now,
    );
    if (!covers(info.remaining, costOf(budget, call))) spent.push(budget);
    if (info.remainingPercentage! < rules.quotaLowThreshold && !budget.low) {
      budget.low = true;
      crossed.push(info);
    }
  });

  // An answer to a request from before the pause ended says nothing of how things stand after it.
  const current = ticket.sentAt >= resumeAt(state, rules);
  if (refused) {
    pauseFor(state, outcome, spent, current, now);
  } else if (current && (answered || limits.length)) {
    state.open = true;
    state.pause = undefined;
  }
  return crossed;
}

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

function budgetFor(state: KeyState, id: string, info: RateLimitInfo, now: number): Budget {
  let budget = state.budgets.find((budget) => budget.id === id);
  if (!budget) {
    if (state.budgets.length >= MAX_BUDGETS) state.budgets.sort((a, b) => b.endedAt - a.endedAt).pop();
    state.budgets.push((budget = createBudget(id, info, now)));
  }
  return budget;
}

/** Adds a call to the requests in flight, or takes it off. */
function countFlight(state: KeyState, worker: string, { call, probe, sentAt }: Ticket, sign: 1 | -1): void {
  const { route, amounts } = call;
  const units = amounts ? Object.keys(amounts).join() : '';
  const flight = state.flights.find(
    (f) => f.route.name === route.name && f.probe === probe && f.units === units && f.worker === worker,
  );
  if (!flight) {
    if (sign > 0)
      state.flights.push({
        worker,
        route,
        probe,
        units,
        since: sentAt,
        count: 1,
        amounts: amounts && { ...amounts },
      });
  } else if ((flight.count += sign) === 0) {
    state.flights.splice(state.flights.indexOf(flight), 1);
  } else {
    for (const unit in amounts) flight.amounts![unit] = add(flight.amounts![unit]!, sign * amounts[unit]!);
  }
}
