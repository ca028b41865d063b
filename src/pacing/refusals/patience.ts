// How long a refused call waits, and when it has been tried for long enough.
import type { Verdict } from '../../model/outcome.js';
import { MAX_BACKOFF_MS } from '../hold.js';
import { inFlightIn, scopeNames, WHOLE_KEY, type CallView, type KeyState, type Ticket } from '../state.js';

/** What a refusal is put down to. `hopeless`: there has been nothing else for too long. */
export type Blame = 'budget' | 'scope' | 'call' | 'unknown' | 'hopeless';

/** A call's refusals so far. Times are on the clock of its key. */
export interface Refused {
  since: number;
  /** Of the last: its time, its cause, whether it had Retry-After, and how many calls the route had sent by then. */
  at: number;
  blame: Blame;
  told: boolean;
  sent: number;
  /** How many of them no budget explains, and how many were the call's own fault. */
  count: number;
  own: number;
  /** The other calls in flight at the last, on its key and on its route. */
  beside: number[];
  /** Each time, no other call was in flight on its route, or waiting. */
  alone: boolean;
}

const MIN_BACKOFF_MS = 250;
/** A call that seems to be at fault itself waits this long after its second refusal, and after each later one. */
const SECOND_WAIT_MS = 2000;
export const LATER_WAIT_MS = 10_000;
/** It is sent this often, and waits no longer than this in all. Under a limit it may only be unlucky, and so has more tries. */
const BRIEF_SENDS = 4;
export const BRIEF_MS = 60_000;
const TRIES_UNDER_LIMIT = 4;
/** What refusals have taught of a server is remembered for this long. */
const MEMORY_MS = 3_600_000;

/** Whether a call was last refused with no limit to blame. */
export const isUnexplained = (refused: Refused | undefined) =>
  refused?.blame === 'call' || refused?.blame === 'unknown';

export const isRecent = (at: number | undefined, now: number) => at !== undefined && now - at < MEMORY_MS;

/** The controller of the route, or of its key, if its limit has been borne out of late. */
const shownOn = ({ scopes }: KeyState, route: string, now: number) =>
  [scopes[route]?.controller, scopes[WHOLE_KEY]?.controller].find((each) => isRecent(each?.shownAt, now));

/** Where the server does not say, a wait lasts as long as the refusals have so far, within bounds. */
export const backoff = (refusedMs: number, jitter: number) =>
  Math.min(MAX_BACKOFF_MS, Math.max(MIN_BACKOFF_MS, refusedMs) * (1 + jitter / 10));

/** What a refused call waits unless it seems to be at fault itself. */
export const usualWait = ({ since, at }: Refused, { retryAfterMs }: Verdict) =>
  retryAfterMs || backoff(at - since, Math.random());

/** Adds a refusal to a call's record. */
export function refusedAgain(
  state: KeyState,
  { call, beside }: Ticket,
  { retryAfterMs }: Verdict,
  blame: Blame,
  now: number,
): Refused {
  const { since = now, count = 0, own = 0, alone = true } = call.refused ?? {};
  return {
    since,
    at: now,
    blame,
    told: Boolean(retryAfterMs),
    sent: state.scopes[call.route.name]!.sent,
    count: count + (blame === 'budget' ? 0 : 1),
    own: own + (blame === 'call' ? 1 : 0),
    beside: scopeNames(call).map((name) => inFlightIn(state, name, call.route) - 1),
    alone: alone && !beside && call.backlog === 1,
  };
}

/** What is known of a refused call beyond its key's state. */
export interface Plight {
  route: string;
  refused: Refused;
  refusal: Verdict;
  /** How long it has waited by itself so far. */
  waitedMs: number;
  /** It is a POST, and no other call on its route waits or is in flight. */
  isLonePost: boolean;
}

/** How long the call waits before it queues again, from its last refusal, or `undefined` if its caller is to have that refusal. */
export function waitOf(state: KeyState, plight: Plight, now: number): number | undefined {
  const { route, refused, refusal, waitedMs, isLonePost } = plight;
  const { blame, count, own } = refused;
  const { retryAfterMs = 0 } = refusal;
  const { accepted = 0, mendedAt, streak } = state.scopes[route]?.controller ?? {};
  const othersPass = accepted > refused.sent;
  if (blame === 'hopeless') return undefined;
  if (blame === 'budget') return 0;
  const shown = refusal.scope === 'call' ? undefined : shownOn(state, route, now);
  if (othersPass && retryAfterMs > Math.max(BRIEF_MS, 2 * (shown?.pauseMs ?? 0))) return undefined;
  if (blame === 'scope') return retryAfterMs || MIN_BACKOFF_MS;

  const usualMs = usualWait(refused, refusal);
  const ownMs = count < 2 ? usualMs : Math.max(retryAfterMs, count === 2 ? SECOND_WAIT_MS : LATER_WAIT_MS);
  if (shown) {
    if (blame !== 'call') return usualMs;
    // The limit may still be the cause, so its tries are a pause apart.
    return own < TRIES_UNDER_LIMIT
      ? Math.max(ownMs, retryAfterMs || Math.min(MAX_BACKOFF_MS, shown.pauseMs))
      : undefined;
  }

  const isBrief =
    blame === 'call' ||
    othersPass ||
    (isLonePost && !accepted && streak?.calls === 1) ||
    isRecent(state.scopes[WHOLE_KEY]?.controller.badCallAt, now);
  if (!isBrief) return usualMs;
  const isTooLong = count > 1 ? waitedMs + ownMs >= BRIEF_MS : ownMs > BRIEF_MS;
  // Where other calls have got through by trying again, this one may only be unlucky, and has the whole minute.
  const isTried = count >= BRIEF_SENDS && waitedMs >= LATER_WAIT_MS && !isRecent(mendedAt, now);
  return isTooLong || isTried ? undefined : ownMs;
}

/** A call that is refused again, though others have passed since, says nothing of them. Under a limit it takes more refusals. */
export function isOwnFault(
  state: KeyState,
  { route, refused }: CallView,
  refusal: Verdict,
  now: number,
): boolean {
  const { accepted } = state.scopes[route.name]!.controller;
  if (!refused || refused.blame === 'budget') return accepted > (refusal.repeatsFrom ?? Infinity);
  const isTried = refused.count >= BRIEF_SENDS - 1 || !shownOn(state, route.name, now);
  return refused.own > 0 || (accepted > refused.sent && isTried);
}
