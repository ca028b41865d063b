// Declared limits, as sliding windows: at most `max` in any `perMs`, as the server sees the requests arrive.
import { amountOf, sum, type Amounts } from '../../model/cost.js';
import type { DeclaredLimit } from '../../model/declared-limit.js';
import { limitInfo, REQUESTS } from '../../model/info.js';
import { COST_OVER_LIMIT, DECLARED_ID, holdFor, longer, type Hold } from '../hold.js';
import { blockedBy, drainMs, enter, grained, trim, withdraw } from '../log.js';
import { vendorLimits, type CallView, type KeyState, type Limit, type Rules } from '../state.js';

type Window = DeclaredLimit & { perMs: number };

/** How long a call with no answer yet is taken to need to reach the server: on an open connection, and on a new one. */
const margin = (perMs: number) => Math.min(Math.max(perMs / 4, 250), 500);
const COLD_MARGIN_MS = 1000;
/** An idle connection is taken to be closed after this long. */
const KEEP_ALIVE_MS = 4000;

export const declared: Limit = {
  hold(state, call, rules, now) {
    let hold: Hold | undefined;
    for (const limit of windowsFor(state, call, rules)) {
      const { max, perMs } = limit;
      const log = logFor(state, limit, rules, now);
      const unit = unitOf(log.unit);
      const cost = amountOf(call, unit) ?? 0;
      const countedAt = blockedBy(log, max, Math.min(max, cost * (state.sharers ?? 1)));
      if (!cost || (cost <= max && countedAt === -Infinity)) continue;

      const known = { policyName: 'declared', quota: max, quotaUnit: unit, windowSeconds: perMs / 1000 };
      const rateLimitInfo = limitInfo(known, Math.max(0, max - log.used));
      if (cost > max) return holdFor(COST_OVER_LIMIT, Infinity, { rateLimitInfo });
      // A call that is still out may end sooner than its margin, so that much of the wait is not certain.
      const id = unit === log.unit ? DECLARED_ID : undefined;
      const more = { rateLimitInfo, id, recheckMs: countedAt + perMs - now };
      hold = longer(hold, holdFor('declared-limit', Math.min(countedAt, now) + perMs - now, more));
    }
    return hold;
  },

  reserve(state, ticket, rules, now) {
    const { call, besideOnKey, entries } = ticket;
    for (const limit of windowsFor(state, call, rules)) {
      const log = logFor(state, limit, rules, now);
      const { perMs, unit } = log;
      // Two limits of one window and unit share a log.
      if (entries.some((entry) => entry.perMs === perMs && entry.unit === unit)) continue;
      const marginMs = besideOnKey < warmConnections(state, now) ? margin(perMs) : COLD_MARGIN_MS;
      const calls = unitOf(unit) === REQUESTS ? limit.max : Infinity;
      // Without the store, a call counts once for each worker. If that is more than a window holds, it lasts for longer.
      const weight = state.sharers ?? 1;
      const cost = weight * (amountOf(call, unitOf(unit)) ?? 0);
      const extraMs = weight > 1 ? perMs * Math.max(0, cost / limit.max - 1) : 0;
      const at = grained(now + (call.slackMs ?? 0) + marginMs + extraMs, perMs, calls);
      enter(log, at, cost);
      entries.push({ perMs, unit, at, calls, weight, extraMs });
    }
  },

  settle(state, { call, entries, sentAt }, outcome, _, now) {
    if (outcome && entries.length && state.flights.total >= warmConnections(state, now))
      state.warm = { count: state.flights.total, at: now };
    for (const { perMs, unit, at, calls, weight, extraMs } of entries) {
      const log = state.logs.find((log) => log.perMs === perMs && log.unit === unit);
      if (!log) continue;
      const reserved = amountOf(call, unitOf(unit)) ?? 0;
      withdraw(log, at, weight * reserved);
      if (!outcome) continue;
      const cost =
        outcome.amounts && Object.hasOwn(outcome.amounts, unit) ? outcome.amounts[unit]! : reserved;
      // It may have left late, waiting for a store. But it has ended, and so has surely been counted by now.
      const lateMs = Math.max(0, now - (outcome.tookMs ?? Infinity) - sentAt - (call.slackMs ?? 0));
      enter(log, grained(Math.min(at + Math.floor(lateMs), now + extraMs), perMs, calls), weight * cost);
    }
  },

  drainMs: (state, calls, rules, now) =>
    Math.max(
      0,
      ...windowsOf(rules).map((limit) => {
        const log = logFor(state, limit, rules, now);
        return drainMs(log, limit.max, limit.perMs, amountOf(sum(calls), log.unit) ?? 0, now);
      }),
    ),
};

/** Adds to what the limits of these units have counted, or takes from the latest of it. */
export function adjust(state: KeyState, deltas: Amounts, rules: Rules, now: number): void {
  for (const log of new Set(windowsOf(rules).map((limit) => logFor(state, limit, rules, now)))) {
    let delta = amountOf({ count: 0, amounts: deltas }, log.unit) ?? 0;
    enter(log, grained(now, log.perMs, Infinity), delta);
    for (const [at] of log.entries.toReversed()) if (delta < 0) delta += withdraw(log, at, -delta);
  }
}

const windowsOf = ({ limits }: Pick<Rules, 'limits'>) =>
  limits.filter((limit): limit is Window => limit.perMs !== undefined);

/** The user's windows, and the vendor's. Each partition counts its requests in a unit of its own, and so has its own log. */
function windowsFor(state: KeyState, call: CallView, rules: Rules): Window[] {
  const known = windowsOf({ limits: vendorLimits(state, call, rules) });
  return [
    ...windowsOf(rules),
    ...known.map((limit) => ({ ...limit, unit: `${REQUESTS} @${call.route.partition}` })),
  ];
}

const unitOf = (logged: string) => (logged.startsWith(`${REQUESTS} @`) ? REQUESTS : logged);

const warmConnections = ({ warm }: KeyState, now: number) =>
  warm && now - warm.at < KEEP_ALIVE_MS ? warm.count : 0;

/** The log of a limit, brought up to now. Logs of other limits are left be, since another limiter may have them. */
function logFor(state: KeyState, { perMs, unit = REQUESTS }: Window, rules: Rules, now: number) {
  let log = state.logs.find((log) => log.perMs === perMs && log.unit === unit);
  if (!log) {
    state.logs = state.logs.filter(
      (log) => (log.entries.at(-1)?.[0] ?? -Infinity) + log.perMs > now || isIn(rules.limits, log),
    );
    // A limit whose window was changed starts from what the old one had counted.
    const old = state.logs.findLast((log) => log.unit === unit && isIn(rules.replaced, log));
    state.logs.push(
      (log = { perMs, unit, used: old?.used ?? 0, entries: old?.entries.map((entry) => [...entry]) ?? [] }),
    );
  }
  trim(log, (at) => at + perMs <= now);
  return log;
}

const isIn = (limits: DeclaredLimit[], log: { perMs: number; unit: string }) =>
  limits.some(({ perMs, unit = REQUESTS }) => perMs === log.perMs && unit === log.unit);
