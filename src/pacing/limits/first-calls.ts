// Calls that leave before it is known which budgets they draw on. A new budget starts with those that may be its own.
import type { Report } from '../../model/outcome.js';
import { costOf, createBudget, send, statedCost, type Budget, type Mark } from '../budget/budget.js';
import { spendingAt } from '../budget/supply.js';
import { budgetIds } from '../routes.js';
import { scopeOf, type KeyState, type Ticket } from '../state.js';

/** What a route's scope keeps of them. */
export interface FirstCalls {
  /** When its calls left, until an answer has shown which budgets they drew on. */
  firstSends?: number[];
  /** By id, the budgets that started with its calls: those sent `until` then, each at this `cost`. */
  countedIn?: Record<string, { until: number; cost: number }>;
}

const MAX_FIRST_SENDS = 1000;

export function noteSend(state: KeyState, { call, sentAt }: Ticket): void {
  if (state.routes[call.route.name]) return;
  const sends = (scopeOf(state, call.route.name, sentAt).firstSends ??= []);
  if (sends.push(sentAt) > MAX_FIRST_SENDS) sends.shift();
}

export function noteAnswer(scope: FirstCalls): void {
  scope.firstSends = undefined;
}

/**
 * The budget of a first report, and the mark of the call that brought it. It starts with the calls of every unanswered
 * route that is taken to draw on it. Only the call's own route surely does, so the report is taken to have seen no others.
 */
export function firstBudget(
  state: KeyState,
  id: string,
  report: Report,
  { call, sentAt }: Ticket,
  wasCounted: boolean,
  now: number,
): [Budget, Mark] {
  const { firstSends } = scopeOf(state, call.route.name, now);
  const seen = Math.max(0, firstSends?.indexOf(sentAt) ?? 0) + Number(wasCounted);
  // Others may have spent what the report shows as used, so a guess at the cost leaves room for more calls.
  const used = (report.quota ?? report.remaining + 1) - report.remaining;
  const guess = Math.min(used / Math.max(1, seen), wasCounted ? report.remaining / 2 : used / 50);
  const cost = statedCost(report, call) ?? guess;

  const sends = firstSends?.includes(sentAt) ? [] : [sentAt];
  const others = state.flights
    .routesBeside(call.route)
    .filter((route) => budgetIds(state, route).includes(id));
  for (const { name } of [call.route, ...others]) {
    const scope = state.scopes[name];
    if (!scope?.firstSends) continue;
    sends.push(...scope.firstSends);
    (scope.countedIn ??= {})[id] = { until: now, cost };
  }
  const budget = createBudget(id, report, now, { sends: sends.sort((a, b) => a - b), seen, cost });
  return [budget, firstMark(budget, cost, sentAt)];
}

/** The marks of a call that has ended: its own, and one for each budget that started with it. */
export function takeMarks(state: KeyState, { call, marks, sentAt }: Ticket): Mark[] {
  const scope = state.scopes[call.route.name];
  if (!scope?.countedIn) return marks;
  const more = Object.entries(scope.countedIn)
    .filter(
      ([id, { until }]) => sentAt <= until && state.budgets[id] && !marks.some((mark) => mark.id === id),
    )
    .map(([id, { cost }]) => firstMark(state.budgets[id]!, cost, sentAt));
  if (state.flights.on(call.route) <= 1) scope.countedIn = undefined;
  return [...marks, ...more];
}

const firstMark = ({ id, supply }: Budget, cost: number, sentAt: number): Mark => ({
  ...spendingAt(supply, cost, sentAt),
  id,
  by: 'covered',
  proven: 0,
});

/** Takes a call off a budget that only its answer has named. Its report may have missed any calls, so it proves no supply. */
export const lateMark = (budget: Budget, { call, sentAt }: Ticket, now: number): Mark => ({
  ...send(budget, costOf(budget, call), { at: now, by: 'covered' }, now),
  sentAt,
  counted: 0,
  reported: 0,
  proven: 0,
});
