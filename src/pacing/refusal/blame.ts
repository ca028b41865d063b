// What a refusal applies to: one call, its route or the whole key.
import type { Verdict } from '../../model/outcome.js';
import { restart } from '../limits/ramp.js';
import { scopeOf, WHOLE_KEY, type KeyState, type Scope, type Ticket } from '../state.js';

/** What a ticket `probes` if it is the one call that other routes send after a route's refusal. */
export const DOUBT = 'doubt';
/** Refusals this close in time, and with no longer a Retry-After, may be of one bucket. */
const TOGETHER_MS = 2000;

/** Only a call that was refused before, and is again though others have passed, is at fault itself. */
export function isLone(
  state: KeyState,
  { call, probes }: Ticket,
  { suspect, alone, global, final }: Verdict,
): boolean {
  const othersPassed = !state.scopes[call.route.name]?.streak && !state.scopes[WHOLE_KEY]?.streak;
  return Boolean(suspect && probes === undefined && !global && !final && (alone || othersPassed));
}

/** The scope that a refusal holds. `explained`: an empty budget accounts for it. */
export function blamedScope(
  state: KeyState,
  ticket: Ticket,
  refusal: Verdict,
  explained: boolean,
  now: number,
): Scope {
  const { global, retryAfterMs = 0 } = refusal;
  const key = scopeOf(state, WHOLE_KEY, now);
  const own = scopeOf(state, ticket.call.route.name, now);
  const brief = !explained && retryAfterMs <= TOGETHER_MS;
  const spreads =
    ticket.probes === DOUBT
      ? !explained
      : brief && !own.pace && movesAbout(state, own, ticket, retryAfterMs, now);
  own.briefAt = brief ? now : undefined;
  if (global || spreads) widen(state, now + retryAfterMs, now);
  return key.pause || ticket.probes === WHOLE_KEY ? key : own;
}

/**
 * A bucket for the whole key lets a call through now and then, so the call on another route may pass. It shows instead by
 * refusals that move from route to route. With Retry-After that takes three routes, since two may each have a short window.
 */
function movesAbout(
  { scopes }: KeyState,
  own: Scope,
  { sentAt }: Ticket,
  retryAfterMs: number,
  now: number,
): boolean {
  const others = Object.values(scopes).filter(
    (other) => other !== own && other.briefAt! > now - TOGETHER_MS && other.briefAt! < sentAt,
  );
  return retryAfterMs ? others.length > 1 : others.length > 0 || scopes[WHOLE_KEY]!.pace !== undefined;
}

/** Makes a pause of the whole key out of those of the routes in doubt, but for any that was asked to wait longer. */
export function widen(state: KeyState, until: number, now: number): void {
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
