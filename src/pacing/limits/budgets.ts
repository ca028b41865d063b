// Applies the limits that a server states to calls. `../budget` has the model of each.
import { amountOf, sum } from '../../model/cost.js';
import { CONCURRENT, REQUESTS } from '../../model/info.js';
import type { Outcome, Report } from '../../model/outcome.js';
import {
  costOf,
  covers,
  createBudget,
  end,
  idOf,
  isMute,
  levelOf,
  project,
  send,
  statedCost,
  takeReport,
  type Budget,
} from '../budget/budget.js';
import { goesAlone, releaseOf } from '../budget/release.js';
import { COST_OVER_LIMIT, EXHAUSTED, holdFor, longer, MAX_BACKOFF_MS, pending, type Hold } from '../hold.js';
import { drainMs } from '../log.js';
import { budgetIds, learnRoute, partitioned } from '../routes.js';
import {
  budgetsFor,
  scopeOf,
  spentBy,
  type CallView,
  type KeyState,
  type Limit,
  type Rules,
  type Ticket,
} from '../state.js';
import { dropUnusedBudgets } from '../upkeep.js';
import { firstBudget, lateMark, noteAnswer, noteSend, takeMarks } from './first-calls.js';
import { close } from './ramp.js';

export const budgets: Limit = {
  hold: (state, call, rules, now) =>
    ratesFor(state, call)
      .map((budget) => budgetHold(state, budget, call, rules, now))
      .reduce(longer, undefined),

  reserve(state, ticket, rules, now) {
    const { call, marks } = ticket;
    const scope = scopeOf(state, call.route.name, now);
    for (const budget of ratesFor(state, call)) {
      const release = releaseFor(state, budget, call, rules, now);
      if (call.backlog > 1 && goesAlone(budget, release)) close(scope, now);
      marks.push(send(budget, costOf(budget, call), release, now, call.slackMs));
    }
    noteSend(state, ticket);
  },

  settle(state, ticket, outcome, _, now) {
    const { call } = ticket;
    const marks = takeMarks(state, ticket);
    const scope = scopeOf(state, call.route.name, now);
    const route = partitioned(call.route, outcome?.partition);
    const reports = outcome?.limits.filter(({ quota }) => quota !== 0) ?? [];
    const ids = reports.map((report) => idOf(report, route.partition));
    for (const mark of marks) {
      const wasCounted = outcome !== undefined && !outcome.refusal && (!ids.length || ids.includes(mark.id));
      if (state.budgets[mark.id]) end(state.budgets[mark.id]!, mark, wasCounted, now);
    }
    if (!outcome) return;
    state.vendor = outcome.vendor ?? state.vendor;

    // An answer with no limit headers shows that there is no limit only if it is a success, from a route that has none or was being tested.
    const isSilent =
      !outcome.refusal && outcome.status! < 300 && ticket.marks.every(({ by }) => by !== 'covered');
    if (ids.length || isSilent) {
      // The route comes first, since it shows which other routes a new budget is assumed for.
      const isKnown = route.name in state.routes;
      if (learnRoute(state.routes, route, ids, reports) && isKnown) dropUnusedBudgets(state);
      reports.forEach((report, index) =>
        read(state, ids[index]!, report, { ...ticket, marks }, outcome, now),
      );
      noteAnswer(scope);
    }
    if (outcome.refusal && spentBy(state, ticket, outcome).length) close(scope, now);
  },

  drainMs: (state, calls, _, now) =>
    Math.max(
      0,
      ...Object.values(state.budgets).map((budget) => {
        const { size, window, resets, supply } = budget;
        const cost = costOf(budget, sum(calls.filter((call) => ratesFor(state, call).includes(budget))));
        const missing = cost - levelOf(budget, now);
        if (!cost || missing <= 0) return 0;
        if (window.shape === 'flow') return (missing * window.ms) / size;
        const byReset =
          Math.max(0, (resets.resetAt ?? now + window.ms) - now) +
          (Math.ceil(missing / size) - 1) * window.ms;
        return Math.min(drainMs(supply.log, size, window.ms, cost, now) || Infinity, byReset);
      }),
    ),
};

const ratesFor = (state: KeyState, { route }: CallView) =>
  budgetsFor(state, route).filter((budget) => budget.info.quotaUnit !== CONCURRENT);

const flyingOn = (state: KeyState, id: string, call: CallView) =>
  state.flights.count(({ route }) => budgetIds(state, route).includes(id), call.route);

function releaseFor(state: KeyState, budget: Budget, call: CallView, { maxPauseMs }: Rules, now: number) {
  const context = () => ({
    flying: flyingOn(state, budget.id, call),
    isAssumed: !state.routes[call.route.name],
    maxPauseMs,
  });
  return releaseOf(budget, call, context, now);
}

function budgetHold(
  state: KeyState,
  budget: Budget,
  call: CallView,
  rules: Rules,
  now: number,
): Hold | undefined {
  const { id, info, test, resets, supply } = budget;
  const stated = statedCost(info, call);
  if (stated === 0 || isMute(budget)) return undefined;
  if (info.quota && stated! > budget.size) {
    // The limit may have been raised since, so now and then such a call goes to see.
    const isRecent = now - Math.max(budget.at, test?.at ?? 0) < 2 * MAX_BACKOFF_MS;
    return isRecent ? holdFor(COST_OVER_LIMIT, Infinity, { rateLimitInfo: project(budget, now) }) : undefined;
  }

  const { at, by } = releaseFor(state, budget, call, rules, now);
  const recheckMs = at - now;
  // Calls that go to find out go one at a time.
  if (recheckMs <= 0) return call.count > 1 && by !== 'covered' && by !== 'window' ? pending() : undefined;
  const cost = costOf(budget, call);
  const { until, resetAt = 0 } = resets;
  // A call that only waits for the answers of others is not being throttled.
  const isFindingOut = by === 'covered' || (test?.isOut && now >= until && (by === 'test' || resetAt <= now));
  if (isFindingOut) return { ...pending(recheckMs), id };
  const statedAt = until > now ? until : resetAt;
  const delayMs = by === 'stated' || by === 'test' ? Math.max(recheckMs, statedAt - now) : recheckMs;
  const isStated = by === 'stated' && !covers(supply.lowest.remaining, cost);
  return holdFor(EXHAUSTED, delayMs, {
    recheckMs,
    id,
    stated: isStated,
    rateLimitInfo: project(budget, now),
  });
}

function read(
  state: KeyState,
  id: string,
  report: Report,
  ticket: Ticket,
  outcome: Outcome,
  now: number,
): void {
  const { call, marks, beside } = ticket;
  const { remaining, quota = Infinity, quotaUnit } = report;
  if (quotaUnit === CONCURRENT) {
    // We may have the free slots, and all that may have been ours when the server looked.
    const slots = Math.min(quota, remaining + Math.max(1 + beside, flyingOn(state, id, call)));
    state.budgets[id] = createBudget(id, { ...report, remaining: slots }, now);
    return;
  }
  // A report that shows a whole quota left has not yet counted its own call.
  if (outcome.status! < 300 && remaining === quota && quotaUnit === REQUESTS)
    report = { ...report, remaining: Math.max(0, remaining - amountOf(call, REQUESTS)!) };
  const { refusal } = outcome;
  let budget = state.budgets[id];
  let mark = budget && marks.find((mark) => mark.id === id);
  if (!budget || !mark) {
    [budget, mark] = budget
      ? [budget, lateMark(budget, ticket, now)]
      : firstBudget(state, id, report, ticket, !refusal, now);
    state.budgets[id] = budget;
    end(budget, mark, !refusal, now);
  }
  takeReport(budget, { report, mark, call, refusal }, now);
}
