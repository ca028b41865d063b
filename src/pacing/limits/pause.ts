// After a refusal: how long its scope waits, and the probe that ends the wait.
import { isAccepted, type Outcome } from '../../model/outcome.js';
import { project } from '../budget/budget.js';
import { CONFIRM_MS, holdFor, longer, MAX_BACKOFF_MS, PAUSED, pending, REFUSED, type Hold } from '../hold.js';
import { blamedScope, DOUBT, isLone, widen } from '../refusal/blame.js';
import { learnedCap, noteCrowd } from '../refusal/crowd.js';
import { extendStreak } from '../refusal/streak.js';
import {
  budgetsFor,
  inFlight,
  scopeNames,
  scopeOf,
  WHOLE_KEY,
  type KeyState,
  type Limit,
  type Rules,
  type Scope,
  type Ticket,
} from '../state.js';
import { spentBy } from './budgets.js';
import { measure } from './learned.js';
import { close, restart } from './ramp.js';

/** With no Retry-After, a pause lasts this share of the time refused so far, and no less than the minimum. */
const BACKOFF_SHARE = 0.7;
const MIN_BACKOFF_MS = 250;
/** Where a rate has been learned, the first pause is as for a refusal that has lasted this many of its gaps. */
const FIRST_BACKOFF_GAPS = 2;

export const pause: Limit = {
  hold(state, call, rules, now) {
    let hold: Hold | undefined;
    for (const name of scopeNames(call)) {
      const scope = state.scopes[name];
      if (!scope?.pause) continue;
      const { until, probeAt } = scope.pause;
      const recheckMs = resumeAt(scope, rules) - now;
      if (recheckMs > 0) {
        const [budget] = budgetsFor(state, call.route);
        const reason = scope.streak?.givenUp ? REFUSED : PAUSED;
        hold = longer(
          hold,
          holdFor(reason, until - now, {
            recheckMs,
            stated: true,
            rateLimitInfo: budget && project(budget, now),
          }),
        );
      } else {
        hold = longer(hold, awaitProbe(probeAt, scope.streak?.givenUp ? MAX_BACKOFF_MS : CONFIRM_MS, now));
      }
    }
    return hold ?? awaitProbe(state.doubt?.probeAt, CONFIRM_MS, now);
  },

  reserve(state, ticket, rules, now) {
    const { doubt } = state;
    const own = scopeOf(state, ticket.call.route.name, now);
    // A call that `hold` lets follow a probe shows that the probe was not refused in time.
    if (doubt?.probeAt !== undefined) state.doubt = undefined;
    // Several routes were refused together, and no other has come to tell us more.
    else if (doubt && own.pause && doubt.routes > 1) widen(state, own.pause.until, now);
    else if (doubt && !own.pause) [doubt.probeAt, ticket.probes] = [now, DOUBT];

    for (const name of scopeNames(ticket.call)) {
      const scope = scopeOf(state, name, now);
      if (!scope.pause || now < resumeAt(scope, rules)) continue;
      if (scope.pause.probeAt !== undefined && !scope.streak?.givenUp) {
        recover(state, scope, 2, now);
        continue;
      }
      [scope.pause.probeAt, ticket.probes] = [now, name];
      scope.pace = measure(scope, scope.pause, budgetsFor(state, ticket.call.route).length > 0, now);
    }
  },

  settle(state, ticket, outcome, rules, now) {
    if (outcome?.refusal) return refuse(state, ticket, outcome, rules, now);
    const accepted = outcome && isAccepted(outcome);
    if (ticket.probes === DOUBT && state.doubt) {
      if (accepted) state.doubt = undefined;
      else state.doubt.probeAt = undefined;
    }
    for (const name of scopeNames(ticket.call)) {
      const scope = scopeOf(state, name, now);
      if (accepted && ticket.sentAt >= (scope.streak?.since ?? Infinity)) scope.streak = undefined;
      // An answer to a call from before the pause says nothing of how things stand after it.
      if (scope.pause?.probeAt !== ticket.sentAt) continue;
      if (accepted) recover(state, scope, 1, now);
      else scope.pause.probeAt = undefined;
    }
  },
};

/** How long to wait after being refused for `refusedMs`, where the server does not say. */
export const backoff = (refusedMs: number, jitter: number) =>
  Math.min(MAX_BACKOFF_MS, Math.max(MIN_BACKOFF_MS, BACKOFF_SHARE * refusedMs) * (1 + jitter / 10));

/** One absurd header must not shut a scope for good. */
const resumeAt = ({ pause }: Scope, { maxPauseMs }: Rules) => Math.min(pause!.until, pause!.at + maxPauseMs);

const awaitProbe = (probeAt: number | undefined, patienceMs: number, now: number) =>
  now < (probeAt ?? -Infinity) + patienceMs ? pending(probeAt! + patienceMs - now) : undefined;

/** Ends a pause. `accepted` are the calls sent since, the probe among them. */
function recover(state: KeyState, scope: Scope, accepted: number, now: number): void {
  const { probeAt, before } = scope.pause!;
  // A run that was too short to measure goes on.
  if (scope.pace?.learnedAt !== before?.learnedAt) scope.run = { since: probeAt!, accepted };
  restart(scope, now, scope.pace?.rate);
  scope.pause = state.doubt = undefined;
}

function refuse(state: KeyState, ticket: Ticket, outcome: Outcome, rules: Rules, now: number): void {
  const refusal = outcome.refusal!;
  const { retryAfterMs } = refusal;
  const spent = refusal.global ? [] : spentBy(state, ticket, outcome);
  ticket.blame = spent.length ? 'budget' : isLone(state, ticket, refusal) ? 'call' : 'scope';
  if (ticket.blame === 'call') {
    // What its first refusals seemed to teach was wrong too.
    if (refusal.alone) scopeOf(state, ticket.call.route.name, now).pace = undefined;
    return;
  }

  const scope = blamedScope(state, ticket, refusal, spent.length > 0, now);
  const isKey = scope === state.scopes[WHOLE_KEY];
  const { streak, isProbe } = extendStreak(scope, ticket.sentAt, { final: refusal.final, spent }, rules, now);
  const { pause } = scope;
  // An empty budget has its own time, and holds only its own routes.
  if (spent.length && !streak.givenUp && !pause) return close(scope, now);

  const besideNow = inFlight(state, ({ route }) => isKey || route.name === ticket.call.route.name) - 1;
  noteCrowd(
    scope,
    Math.max(isKey ? ticket.besideOnKey : ticket.beside, besideNow),
    ticket.sentAt,
    Boolean(retryAfterMs),
    now,
  );
  // One call too many for a cap needs no pause.
  if (!pause && learnedCap(scope) && !retryAfterMs && !streak.probes && !streak.givenUp) return;
  if (!pause && !isKey) (state.doubt ??= { since: now, routes: 0 }).routes++;

  const since = pause?.since ?? (ticket.probes === undefined ? now : streak.since);
  const before = pause ? pause.before : scope.pace;
  const refusedMs = Math.max(now - since, before ? FIRST_BACKOFF_GAPS / before.rate : 0);
  const until = now + (retryAfterMs || backoff(refusedMs, outcome.jitter));
  if (isProbe || !pause) scope.pause = { since, at: now, until, told: Boolean(retryAfterMs), before };
  // The rest of a refused burst can only lengthen the pause that the server has asked for.
  else if (retryAfterMs || pause.until <= now) pause.until = Math.max(pause.until, until);
}
