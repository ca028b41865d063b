// The one place that answers "may this call go?", and the steps that change the answer.
import type { Outcome } from '../model/outcome.js';
import { longer, type Hold } from './hold.js';
import { budgets } from './limits/budgets.js';
import { declared } from './limits/declared.js';
import { ramp } from './limits/ramp.js';
import { slots } from './limits/slots.js';
import { traffic } from './limits/traffic.js';
import { controller } from './refusals/controller.js';
import type { Refused } from './refusals/patience.js';
import type { CallView, KeyState, Limit, Rules, Ticket } from './state.js';
import { makeRoom } from './upkeep.js';

/** In the order in which they hear of a call's end: the controller needs to know whether a budget explains the refusal. */
const ALL: Limit[] = [budgets, traffic, controller, ramp, slots, declared];
const DECLARED: Limit[] = [slots, declared];

/** Calls that leave within this time of each other are one flight. */
const FLIGHT_GRAIN_MS = 15_000;

/** Why the call has to wait, or `undefined` if it may go. */
export function holdOf(state: KeyState, call: CallView, rules: Rules, now: number): Hold | undefined {
  let hold: Hold | undefined;
  for (const limit of rules.paced ? ALL : DECLARED) hold = longer(hold, limit.hold(state, call, rules, now));
  return hold;
}

/** Counts a call that is leaving. Each ticket needs one `settle`, and then one `release`. */
export function reserve(state: KeyState, worker: string, call: CallView, rules: Rules, now: number): Ticket {
  if (rules.learns && !state.scopes[call.route.name]) makeRoom(state, now);
  const ticket: Ticket = {
    call,
    worker,
    sentAt: now,
    beside: state.flights.on(call.route),
    besideOnKey: state.flights.total,
    sequence: 0,
    sequenceOnKey: 0,
    marks: [],
    entries: [],
  };
  for (const limit of rules.learns ? ALL : DECLARED) limit.reserve(state, ticket, rules, now);
  state.flights.add(flightOf(ticket, 1));
  return ticket;
}

/** Takes in how a call ended. With no outcome, it never reached the server. Of a refusal, it gives the call's record. */
export function settle(
  state: KeyState,
  ticket: Ticket,
  outcome: Outcome | undefined,
  rules: Rules,
  now: number,
): Refused | undefined {
  let refused: Refused | undefined;
  for (const limit of rules.learns ? ALL : DECLARED)
    refused = limit.settle(state, ticket, outcome, rules, now) ?? refused;
  return refused;
}

/** Takes a call out of flight, which for a stream is later than its answer. */
export function release(state: KeyState, ticket: Ticket): void {
  state.flights.add(flightOf(ticket, -1));
}

/** About how long until the last of these calls can go. */
export const drainMs = (state: KeyState, calls: CallView[], rules: Rules, now: number, answerMs: number) =>
  Math.max(
    ...(rules.paced ? ALL : DECLARED).map(
      (limit) => limit.drainMs?.(state, calls, rules, now, answerMs) ?? 0,
    ),
  );

const flightOf = ({ worker, call, sentAt }: Ticket, count: number) => ({
  worker,
  route: call.route,
  at: Math.floor(sentAt / FLIGHT_GRAIN_MS) * FLIGHT_GRAIN_MS,
  count,
});
