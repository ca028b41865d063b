// After a refusal: which scope waits, for how long, who probes it, and when to give up.
import { isAccepted, type Outcome, type Verdict } from '../../model/outcome.js';
import { project } from '../budget/budget.js';
import { CONFIRM_MS, holdFor, longer, MAX_BACKOFF_MS, PAUSED, pending, REFUSED, type Hold } from '../hold.js';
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
import { learnedCap, noteCrowd } from './crowd.js';

const DOUBT = 'doubt';
/** With no Retry-After, a pause lasts this share of the time refused so far, and no less than the minimum. */
const BACKOFF_SHARE = 0.7;
const MIN_BACKOFF_MS = 250;
/** Where a rate has been learned, the first pause is as for a refusal that has lasted this many of its gaps. */
const FIRST_BACKOFF_GAPS = 2;
const MIN_PROBES = 2;
/** Brief refusals on two routes within this time are of one bucket, which lets a call through now and then. */
const TOGETHER_MS = 2000;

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
    if (outcome?.refusal) return refuse(state, ticket, outcome, outcome.refusal, rules, now);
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
export const backoff = (refusedMs: number, jitter: number, maxMs = MAX_BACKOFF_MS) =>
  Math.min(maxMs, Math.max(MIN_BACKOFF_MS, BACKOFF_SHARE * refusedMs) * (1 + jitter / 10));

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

function refuse(
  state: KeyState,
  ticket: Ticket,
  outcome: Outcome,
  refusal: Verdict,
  rules: Rules,
  now: number,
): void {
  const { global, final, suspect, alone, retryAfterMs } = refusal;
  const spent = global ? [] : spentBy(state, ticket, outcome);
  const key = scopeOf(state, WHOLE_KEY, now);
  const own = scopeOf(state, ticket.call.route.name, now);
  // Only a call that was refused before, and is again right after others have passed, is at fault itself.
  const lone =
    suspect && ticket.probes === undefined && !global && !final && (alone || !(own.streak ?? key.streak));
  ticket.blame = spent.length ? 'budget' : lone ? 'call' : 'scope';
  if (ticket.blame === 'call') {
    // What its first refusals seemed to teach was wrong too.
    if (alone) own.pace = undefined;
    return;
  }
  const follows = (other: Scope) =>
    other !== own && other !== key && other.briefAt! > now - TOGETHER_MS && other.briefAt! < ticket.sentAt;
  const brief = !spent.length && (retryAfterMs ?? 0) <= TOGETHER_MS;
  own.briefAt = brief ? now : undefined;
  const spreads =
    ticket.probes === DOUBT ? !spent.length : brief && !own.pace && Object.values(state.scopes).some(follows);
  if (global || spreads) widen(state, now + (retryAfterMs ?? 0), now);
  const scope = (key.pause ?? ticket.probes === WHOLE_KEY) ? key : own;

  // The rest of a refused burst is not another refusal.
  const fresh = ticket.sentAt >= (scope.pause?.at ?? scope.streak?.since ?? Infinity);
  const streak = (scope.streak ??= { since: now, from: now, probes: 0 });
  if (fresh) streak.probes++;
  for (const { windowMs, resetAt = 0, until } of spent)
    if (!streak.probes || streak.from === streak.since)
      streak.from = Math.max(streak.from, streak.since + windowMs, resetAt, until);
  streak.givenUp ||= final ?? false;
  streak.givenUp ||= streak.probes >= MIN_PROBES && now - streak.from >= rules.giveUpAfterMs;

  // An empty budget has its own time, and holds only its own routes.
  if (spent.length && !streak.givenUp && !scope.pause) return close(scope, now);
  const beside = scope === key ? ticket.besideOnKey : ticket.beside;
  const besideNow =
    inFlight(state, ({ route }) => scope === key || route.name === ticket.call.route.name) - 1;
  const isFirst = !scope.pause && ticket.sequence > (own.crowd?.sent ?? 0);
  noteCrowd(scope, Math.max(beside, besideNow), now - ticket.sentAt, isFirst, Boolean(retryAfterMs));
  // One call too many for a cap needs no pause.
  if (!scope.pause && learnedCap(scope) && !retryAfterMs && !streak.probes) return;

  if (!scope.pause && scope === own) {
    state.doubt ??= { since: now, routes: 0 };
    state.doubt.routes++;
  }
  const since = scope.pause?.since ?? (ticket.probes === undefined ? now : streak.since);
  const before = scope.pause ? scope.pause.before : scope.pace;
  const waitMs =
    retryAfterMs ||
    backoff(Math.max(now - since, before ? FIRST_BACKOFF_GAPS / before.rate : 0), outcome.jitter);
  if (fresh || !scope.pause)
    scope.pause = { since, at: now, until: now + waitMs, told: Boolean(retryAfterMs), before };
  else
    scope.pause.until = Math.max(
      scope.pause.until,
      retryAfterMs || scope.pause.until <= now ? now + waitMs : 0,
    );
}

/** Makes a pause of the whole key out of those of the routes in doubt, but for any that was asked to wait longer. */
function widen(state: KeyState, until: number, now: number): void {
  const since = state.doubt?.since ?? now;
  const key = scopeOf(state, WHOLE_KEY, now);
  for (const scope of Object.values(state.scopes)) {
    if (scope === key || !scope.pause || scope.pause.since < since || scope.pause.until > until + 1000)
      continue;
    until = Math.max(until, scope.pause.until);
    key.streak ??= scope.streak;
    scope.pause = scope.streak = scope.pace = undefined;
    restart(scope, now);
  }
  key.pause ??= { since, at: now, until, before: key.pace };
  state.doubt = undefined;
}
