// The limits that the server states. `../budget` has how each is believed to stand; this applies them to calls.
import { vendorNamed } from '../../headers/vendors.js';
import { amountOf, sum } from '../../model/cost.js';
import { CONCURRENT, REQUESTS } from '../../model/info.js';
import type { Outcome, Report } from '../../model/outcome.js';
import { covers, createBudget, idOf, isMute, levelOf, project, type Budget } from '../budget/budget.js';
import { costOf, spentBy, statedCost } from '../budget/cost.js';
import { guessDrop } from '../budget/drops.js';
import { releaseOf, type Context } from '../budget/release.js';
import { takeReport } from '../budget/reports.js';
import { goesAlone, send } from '../budget/sending.js';
import { catchUp, confirm, countedBy, lateMark, refund } from '../budget/spending.js';
import { COST_OVER_LIMIT, EXHAUSTED, holdFor, longer, MAX_BACKOFF_MS, pending, type Hold } from '../hold.js';
import { drainMs } from '../log.js';
import { budgetIds, learnRoute, partitioned } from '../routes.js';
import {
  budgetsFor,
  scopeOf,
  type CallView,
  type KeyState,
  type Limit,
  type Rules,
  type Ticket,
} from '../state.js';
import { dropUnusedBudgets } from '../upkeep.js';
import { close } from './ramp.js';

const MAX_FIRST_SENDS = 1000;

export const budgets: Limit = {
  hold(state, call, rules, now) {
    let hold: Hold | undefined;
    for (const budget of ratesFor(state, call))
      hold = longer(hold, budgetHold(state, budget, call, rules, now));
    return hold;
  },

  reserve(state, ticket, rules, now) {
    const { call } = ticket;
    for (const budget of ratesFor(state, call)) {
      const release = releaseOf(budget, call, () => contextOf(state, budget, call), rules, now);
      const mark = send(budget, call, release, now);
      ticket.marks.push(mark);
      if (call.backlog > 1 && goesAlone(budget, mark)) close(scopeOf(state, call.route.name, now), now);
    }
    if (state.routes[call.route.name]) return;
    const firstSends = (scopeOf(state, call.route.name, now).firstSends ??= []);
    if (firstSends.push(now) > MAX_FIRST_SENDS) firstSends.shift();
  },

  settle(state, ticket, outcome, _, now) {
    const { call, marks, sentAt } = ticket;
    const route = partitioned(call.route, outcome?.partition);
    const reports = outcome?.limits.filter(({ quota }) => quota !== 0) ?? [];
    const ids = reports.map((report) => idOf(report, route.partition));
    for (const mark of marks) {
      const budget = state.budgets[mark.id];
      if (!budget) continue;
      if (budget.test?.at === sentAt) budget.test.out = false;
      if (mark.scout?.triesMs) budget.search.scoutDueAt = undefined;
      // A call that ends with no report may have been counted, so it stays subtracted.
      if (outcome && !outcome.refusal && (!ids.length || ids.includes(mark.id)))
        confirm(budget, mark, sentAt, now);
      else refund(budget, mark);
    }
    if (!outcome) return;
    state.vendor = outcome.vendor ?? state.vendor;
    reports.forEach((report, index) =>
      read(state, ids[index]!, counting(report, call, outcome), ticket, outcome, now),
    );

    if (outcome.refusal && spentBy(state, ticket, outcome).length)
      close(scopeOf(state, call.route.name, now), now);

    // Silence means no limit only on a success, from a route that has none or that was being tested.
    const silent = !outcome.refusal && outcome.status! < 300 && marks.every(({ test }) => test);
    if (!ids.length && !silent) return;
    scopeOf(state, call.route.name, now).firstSends = undefined;
    const isKnown = route.name in state.routes;
    if (learnRoute(state.routes, route, ids, reports) && isKnown) dropUnusedBudgets(state);
  },

  drainMs: (state, calls, _, now) =>
    Math.max(
      0,
      ...Object.values(state.budgets).map((budget) => {
        const own = calls.filter((call) => ratesFor(state, call).includes(budget));
        const cost = own.length && costOf(budget, sum(own), now);
        const { flow, size, windowMs, resetAt, log } = budget;
        const missing = cost - levelOf(budget, now);
        if (!cost || missing <= 0) return 0;
        if (flow) return missing / flow.rate;
        const byLog = drainMs(log, size, windowMs, cost, now);
        return Math.min(
          byLog || Infinity,
          Math.max(0, (resetAt ?? now + windowMs) - now) + (Math.ceil(missing / size) - 1) * windowMs,
        );
      }),
    ),
};

const ratesFor = (state: KeyState, { route }: CallView) =>
  budgetsFor(state, route).filter((budget) => budget.info.quotaUnit !== CONCURRENT);

const contextOf = (state: KeyState, { id }: Budget, call: CallView): Context => ({
  flying: state.flights.count(({ route }) => budgetIds(state, route).includes(id), call.route),
  assumed: !state.routes[call.route.name],
});

function budgetHold(
  state: KeyState,
  budget: Budget,
  call: CallView,
  rules: Rules,
  now: number,
): Hold | undefined {
  const { id, info, resetAt, until } = budget;
  const stated = statedCost(budget, call);
  if (stated === 0 || isMute(budget)) return undefined;
  if (info.quota && stated! > budget.size) {
    // The limit may have been raised since, so now and then such a call goes to see.
    const recent = now - Math.max(budget.at, budget.test?.at ?? 0) < 2 * MAX_BACKOFF_MS;
    return recent ? holdFor(COST_OVER_LIMIT, Infinity, { rateLimitInfo: project(budget, now) }) : undefined;
  }

  const { at, by } = releaseOf(budget, call, () => contextOf(state, budget, call), rules, now);
  const recheckMs = at - now;
  // Calls that go to find out go one at a time.
  if (recheckMs <= 0) return call.count > 1 && by !== 'covered' && by !== 'window' ? pending() : undefined;
  // A call that the budget covers, or that only waits to hear from a test, is not being throttled.
  const cost = costOf(budget, call, now);
  const finding = budget.test?.out && now >= until && (by === 'test' || !(resetAt! > now));
  if (finding || (now >= until && covers(levelOf(budget, now), cost))) return { ...pending(recheckMs), id };
  const isWord = by === 'stated' && !covers(budget.said, cost);
  const delayMs =
    by === 'stated'
      ? Math.max(recheckMs, (until > now ? until : (resetAt ?? 0)) - now)
      : by === 'test' && resetAt! > now
        ? resetAt! - now
        : recheckMs;
  return holdFor(EXHAUSTED, delayMs, { recheckMs, id, stated: isWord, rateLimitInfo: project(budget, now) });
}

/** A report that shows a whole quota left has not yet counted its own call. */
function counting(report: Report, call: CallView, { status }: Outcome): Report {
  const lags = status! < 300 && report.remaining === report.quota && report.quotaUnit === REQUESTS;
  return lags ? { ...report, remaining: Math.max(0, report.remaining - amountOf(call, REQUESTS)!) } : report;
}

function read(
  state: KeyState,
  id: string,
  report: Report,
  ticket: Ticket,
  outcome: Outcome,
  now: number,
): void {
  const { call, sentAt } = ticket;
  const { refusal } = outcome;
  const known = state.budgets[id];
  const budget = known ?? (state.budgets[id] = createBudget(id, report, now));
  if (report.bucket && report.bucket === vendorNamed(state.vendor)?.pointsBucket) budget.inPoints = true;
  if (report.quotaUnit === CONCURRENT) {
    // The free slots, and all that may have been ours when the server looked.
    const ours = 1 + Math.max(ticket.beside, contextOf(state, budget, call).flying - 1);
    Object.assign(budget, {
      info: report,
      left: Math.min(report.quota ?? Infinity, report.remaining + ours),
    });
    return;
  }

  if (!known) {
    if (statedCost(budget, call) === undefined) guessDrop(budget, report, ticket, Boolean(refusal));
    catchUp(budget, report, ticket, scopeOf(state, call.route.name, now), costOf(budget, call, now), now);
    budget.newest.sequence = ticket.sequence;
  }
  let mark = ticket.marks.find((mark) => mark.id === id);
  if (!mark) {
    mark = lateMark(budget, ticket, costOf(budget, call, now), now);
    if (refusal) refund(budget, mark);
    else confirm(budget, mark, sentAt, now);
  }
  takeReport(budget, { report, mark, call, refusal, sentAt, countedAt: countedBy(mark, sentAt, now) }, now);
  // Once the last call is back, the lowest report has seen them all, and nothing need be kept for races.
  if (budget.flow && !refusal && contextOf(state, budget, call).flying <= 1)
    budget.left = Math.max(budget.left, budget.said);
}
