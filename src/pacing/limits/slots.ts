// Caps on the calls in flight: declared, stated in headers, known of the vendor, or learned from refusals.
import { CONCURRENT } from '../../model/info.js';
import { project } from '../budget/budget.js';
import type { Flight } from '../flights.js';
import { CONCURRENCY, holdFor, MAX_BACKOFF_MS, type Hold } from '../hold.js';
import { budgetIds } from '../routes.js';
import {
  budgetsFor,
  inScope,
  scopeNames,
  vendorLimits,
  WHOLE_KEY,
  type CallView,
  type KeyState,
  type Limit,
  type Rules,
} from '../state.js';
import { paceOf } from '../refusals/controller.js';
import { riseOf } from '../refusals/meter.js';

/** A call that has been out for this long, and for many times the usual, may be hung. It no longer counts against a server's cap. */
const HUNG_MS = 45_000;

interface Cap {
  max: number;
  /** The calls that count against it. */
  used: number;
  more?: Partial<Hold>;
}

export const slots: Limit = {
  hold(state, call, rules, now) {
    const full = capsOn(state, call, rules, now).find((cap) => cap.used + call.count > cap.max);
    return full && holdFor(CONCURRENCY, 0, { recheckMs: MAX_BACKOFF_MS / 6, ...full.more });
  },

  reserve() {},

  settle() {},

  drainMs(state, calls, rules, now, answerMs) {
    const count = calls.reduce((sum, call) => sum + call.count, 0);
    const caps = calls.flatMap((call) => capsOn(state, call, rules, now));
    return Math.max(0, ...caps.map(({ max }) => (count * answerMs) / max));
  },
};

function capsOn(state: KeyState, call: CallView, rules: Rules, now: number): Cap[] {
  const { flights, sharers = 1 } = state;
  const caps: Cap[] = [];
  for (const { unit, max } of rules.limits)
    if (unit === CONCURRENT) caps.push({ max: Math.max(1, max / sharers), used: flights.total });
  if (!rules.paced) return caps;

  const hungMs = Math.max(HUNG_MS, 10 * (state.scopes[WHOLE_KEY]?.answerMs ?? 0));
  const live = ({ at }: Flight) => now - at < hungMs;
  for (const { unit, max } of vendorLimits(state, call, rules))
    if (unit === CONCURRENT) caps.push({ max, used: flights.count(live, call.route) });
  for (const name of scopeNames(call)) {
    const pace = state.scopes[name] && paceOf(state.scopes[name]);
    const max = pace?.cap && Math.floor(pace.cap * riseOf(pace, now));
    if (!max) continue;
    const counts = (flight: Flight) => live(flight) && inScope(name, flight.route);
    caps.push({ max, used: flights.count(counts, name === WHOLE_KEY ? undefined : call.route) });
  }
  for (const budget of budgetsFor(state, call.route)) {
    if (budget.info.quotaUnit !== CONCURRENT) continue;
    const counts = (flight: Flight) => live(flight) && budgetIds(state, flight.route).includes(budget.id);
    caps.push({
      max: Math.max(1, budget.info.remaining),
      used: flights.count(counts, call.route),
      more: { id: budget.id, rateLimitInfo: project(budget, now) },
    });
  }
  return caps;
}
