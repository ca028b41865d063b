// May this call go now? Pure decisions over a key's state.
import { amountOf } from '../model/cost.js';
import { CONCURRENT } from '../model/info.js';
import {
  capacityOf,
  clearAt,
  costOf,
  covers,
  isDue,
  levelOf,
  project,
  resetOf,
  type Budget,
} from './budget.js';
import { trusted } from './estimate.js';
import {
  CONCURRENCY,
  COST_OVER_LIMIT,
  EXHAUSTED,
  holdFor,
  longer,
  PAUSED,
  pending,
  type Hold,
} from './hold.js';
import {
  budgetsFor,
  costInFlight,
  countOf,
  flightsOn,
  resumeAt,
  type Call,
  type Flight,
  type KeyState,
  type Rules,
} from './state.js';
import { windowHold } from './windows.js';

/** While a probe goes unanswered, the number allowed doubles this often. */
const PROBE_PATIENCE_MS = 500;
/** Beside rivals, at most one part in this many of what is left is in flight. */
const RIVAL_PARTS = 3;

/** Why the call has to wait, or `undefined` if it may go. */
export function holdOf(state: KeyState, call: Call, rules: Rules, now: number): Hold | undefined {
  let hold = rules.paced ? serverHold(state, call, rules, now) : undefined;
  for (const limit of rules.limits) hold = longer(hold, windowHold(state.logs, limit, call, now));
  return hold;
}

export function serverHold(state: KeyState, call: Call, rules: Rules, now: number): Hold | undefined {
  const { pause, routes } = state;
  const { name, head } = call.route;
  const budgets = budgetsFor(state, call.route);
  const resume = resumeAt(state, rules);
  let hold: Hold | undefined;

  if (pause && now < resume) {
    hold = holdFor(PAUSED, pause.until - now, budgets[0] && project(budgets[0], 0, now));
  } else if (!state.open) {
    hold = probeHold(state.flights, pause ? 1 : rules.coldStartBurst, resume, now);
  } else if (isNew(state, call)) {
    const alike = state.flights.filter(({ route }) =>
      routes[head] ? route.name === name : route.head === head,
    );
    hold = probeHold(alike, rules.coldStartBurst, 0, now);
  }
  for (const budget of budgets)
    hold = longer(hold, budgetHold(budget, flightsOn(state, budget), call, rules, now));
  return hold;
}

/** A route that has not answered yet may have a smaller budget of its own, on a server that has any. */
export const isNew = (state: KeyState, { route }: Call) =>
  state.budgets.length > 0 && !state.routes[route.name];

function probeHold(flights: Flight[], burst: number, notBefore: number, now: number): Hold | undefined {
  const probes = flights.filter((flight) => flight.probe);
  const out = countOf(probes);
  if (out < burst) return undefined;
  const since = Math.max(notBefore, Math.min(...probes.map((flight) => flight.since)));
  const nextAt = since + PROBE_PATIENCE_MS * Math.floor(Math.log2(out / burst) + 1);
  return now < nextAt ? pending(nextAt - now) : undefined;
}

function budgetHold(
  budget: Budget,
  flights: Flight[],
  call: Call,
  rules: Rules,
  now: number,
): Hold | undefined {
  const { quotaUnit, refillPerSecond } = budget.info;
  const stated = amountOf(call, quotaUnit);
  if (stated === 0) return undefined;
  const capacity = capacityOf(budget);
  const cost = costOf(budget, call);
  const flying = costInFlight(budget, flights);
  const need = flying + cost;
  const level = levelOf(budget, now);

  if (quotaUnit === CONCURRENT) return need > level ? short(budget, flying, CONCURRENCY, 0, now) : undefined;
  if (stated! > capacity) return short(budget, flying, COST_OVER_LIMIT, Infinity, now);
  if (stated === undefined && !trusted(budget.estimate, countOf(flights))) return awaitAnswers(budget);

  if (isDue(budget, call, now, rules.maxPauseMs)) {
    // A reset may free everything, or just one unit.
    const clearMs = clearAt(budget) - now;
    const sliding = clearMs > 0 && now >= resetOf(budget);
    const available = (sliding ? Math.max(level + 1, cost) : capacity) - budget.unanswered;
    if (need > available && (flying || sliding)) return awaitAnswers(budget, sliding ? clearMs : undefined);
    return probeHold(flights, 1, Math.min(now, resetOf(budget)), now);
  }

  const rivals = now < budget.rivalsUntil;
  if (refillPerSecond) {
    // Rivals drink from the same refill, so a little is left standing for what we cannot see.
    const missing =
      Math.max(rivals ? Math.min(need + capacity / 10, Math.max(need, capacity)) : need, 1e-6) - level;
    if (missing > 0)
      return need > capacity
        ? awaitAnswers(budget)
        : short(budget, flying, EXHAUSTED, Math.max(1, (missing / refillPerSecond) * 1000), now);
  } else if (!covers(level - flying, cost)) {
    const resetMs = resetOf(budget) - now;
    // The report may have counted some of those in flight already. If our own count covers the call, it will go soon.
    const soon = covers(Math.min(level, budget.counted - flying), cost) || resetMs <= 0;
    return soon
      ? awaitAnswers(budget, resetMs > 0 ? resetMs : undefined)
      : short(budget, flying, EXHAUSTED, resetMs, now);
  }
  return rivals && flying && need * RIVAL_PARTS > level
    ? awaitAnswers(budget, budget.rivalsUntil - now)
    : undefined;
}

const short = (budget: Budget, flying: number, reason: string, delayMs: number, now: number) =>
  holdFor(reason, delayMs, project(budget, flying, now), budget.id);

const awaitAnswers = ({ id }: Budget, recheckMs?: number): Hold => ({ ...pending(recheckMs), id });
