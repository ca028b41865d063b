// Lets a backlog out gradually: only so many calls may be unconfirmed at once, and each that is confirmed makes room for more.
import { isAccepted, type Outcome } from '../../model/outcome.js';
import { leftOf } from '../budget/supply.js';
import { CONFIRM_MS, longer, pending, type Hold } from '../hold.js';
import { graceOf, paceOf, pauseOf } from '../refusals/controller.js';
import { isUnexplained } from '../refusals/patience.js';
import { WITNESSES } from '../refusals/witnesses.js';
import {
  budgetsFor,
  confirmMs,
  isStated,
  placesOf,
  scopeNames,
  scopeOf,
  WHOLE_KEY,
  type CallView,
  type KeyState,
  type Limit,
  type Rules,
  type Scope,
} from '../state.js';

export interface Ramp {
  /** `probing`: nothing is known yet, so it holds every call, and not only a backlog. */
  stage: 'probing' | 'open';
  /** How many calls may be unconfirmed, and how many were `at` a time. It counts only calls sent `since` it began. */
  size: number;
  unconfirmed: number;
  at: number;
  since: number;
  /** The most calls that have been in flight when one was accepted. */
  borne: number;
}

/** The size after the first good answer, and the largest before any. */
const OPENING = 8;
/** What each confirmed call adds. It is more where the ramp is stopped in time: under a stated budget, or when calls leave evenly. */
const GROWTH = 0.2;
const FAST_GROWTH = 1;
/** Waiting calls that would take this share of a budget are ramped, however few they are. */
const LARGE_SHARE = 0.1;
/** A backlog that grows past this is not a pool's. */
const STREAM_BACKLOG = 128;

/** A call whose refusal no limit explains goes by its own back-off, and is left out. */
export const ramp: Limit = {
  hold(state, call, _, now) {
    if (isControlled(state, call) || isUnexplained(call.refused)) return undefined;
    // A lease asks for room for many, but takes its calls one by one.
    const calls = call.slackMs ? 1 : call.count;
    let hold: Hold | undefined;
    for (const name of scopeNames(call)) {
      const scope = state.scopes[name];
      if (!scope?.ramp || !(isBacklog(state, call) || (scope.ramp.stage === 'probing' && !call.hostIsSilent)))
        continue;
      const excess = unconfirmed(scope, now) + calls - scope.ramp.size;
      if (excess > 1e-6) hold = longer(hold, pending((excess * confirmMs(scope)) / scope.ramp.size));
    }
    return hold;
  },

  reserve(state, { call }, rules, now) {
    for (const name of scopeNames(call)) {
      const scope = scopeOf(state, name, now);
      const ramp = (scope.ramp ??= firstRamp(state, name, call, rules, now));
      confirm(ramp, ramp.unconfirmed - unconfirmed(scope, now), growthByTime(state, call, ramp), now);
      if (!isUnexplained(call.refused)) ramp.unconfirmed++;
      // When a pause or a pace ends, the backlog goes on from what was in flight under it.
      if (isControlled(state, call)) ramp.size = Math.max(1, ramp.unconfirmed);
    }
  },

  settle(state, ticket, outcome, _, now) {
    const { call, sentAt } = ticket;
    for (const { scope, beside } of placesOf(state, ticket, now)) {
      const { ramp } = scope;
      if (!ramp || sentAt < ramp.since) continue;
      if (isUnexplained(call.refused)) {
        if (outcome?.status) open(ramp, outcome);
        continue;
      }
      const good = outcome && !outcome.refusal && (isAccepted(outcome) || outcome.limits.length > 0);
      // A refusal makes no room, so that a backlog does not refill while its witnesses come in.
      const keepsRoom = outcome?.refusal && (call.ramped || ramp.stage === 'open');
      const byAnswer = keepsRoom ? 0 : Math.max(0, 1 - (now - sentAt) / confirmMs(scope));
      confirm(
        ramp,
        ramp.unconfirmed - unconfirmed(scope, now),
        good ? growthByTime(state, call, ramp) : 0,
        now,
      );
      confirm(ramp, byAnswer, good ? growthFor(state, call, ramp) : 0, now);
      // After a grace, the backlog sends just enough calls to bring the other witnesses.
      if (outcome?.refusal && call.ramped && graceOf(scope)) ramp.size = WITNESSES - 1;
      if (outcome?.status) open(ramp, outcome);
      if (good && !call.ramped) ramp.borne = Math.max(ramp.borne, beside + 1);
    }
  },
};

/** Has a scope's next call go alone. */
export function close(scope: Scope, now: number): void {
  scope.ramp = createRamp('probing', 1, now);
}

const createRamp = (stage: Ramp['stage'], size: number, now: number): Ramp => ({
  stage,
  size,
  unconfirmed: 0,
  at: now,
  since: now,
  borne: 0,
});

/** A new key is probed, unless its host is known to state no limit. So is a new route, where it may have a budget of its own. */
function firstRamp(
  state: KeyState,
  name: string,
  call: CallView,
  { coldStartBurst }: Rules,
  now: number,
): Ramp {
  const hasBudgets = call.route.partition !== undefined || Object.keys(state.budgets).length > 0;
  const isUnknown = name === WHOLE_KEY ? !call.hostIsSilent : !state.routes[name] && hasBudgets;
  return isUnknown
    ? createRamp('probing', coldStartBurst, now)
    : createRamp('open', Math.max(OPENING, coldStartBurst), now);
}

/** The first answer opens a ramp, unless it is a refusal or says that nothing is left. */
function open(ramp: Ramp, { refusal, limits }: Outcome): void {
  if (ramp.stage === 'open' || refusal || limits.some(({ remaining }) => !remaining)) return;
  ramp.stage = 'open';
  ramp.size = Math.max(ramp.size, OPENING);
}

/** Calls that have waited together are a backlog too if they would take much of a budget, which a rival may be spending. */
const isBacklog = (state: KeyState, { ramped, backlog, route }: CallView) =>
  ramped ||
  (backlog > 1 && budgetsFor(state, route).some(({ supply }) => backlog > LARGE_SHARE * leftOf(supply)));

/** Under a pause or a pace, the controller times each call. */
export const isControlled = ({ scopes }: KeyState, call: CallView) =>
  scopeNames(call).some((name) => scopes[name] && (pauseOf(scopes[name]) ?? paceOf(scopes[name])));

function growthFor(state: KeyState, call: CallView, { size, borne }: Ramp): number {
  const { backlog, waitedMs, untriedMs = waitedMs } = call;
  // A stream that keeps arriving behind its backlog has to be caught up with.
  const isStream = backlog > STREAM_BACKLOG && waitedMs - untriedMs > CONFIRM_MS;
  return isStream || size < Math.max(OPENING, borne) || isStated(state, call) ? FAST_GROWTH : GROWTH;
}

/** Slow answers spread the sends out, so the ramp can grow faster. Refusals may be as slow, so at first it only opens. */
function growthByTime(state: KeyState, call: CallView, ramp: Ramp): number {
  const { answerMs, controller } = state.scopes[WHOLE_KEY]!;
  const isTrusted = controller.accepted > OPENING || isStated(state, call);
  if (answerMs !== undefined && answerMs < CONFIRM_MS / 2) return growthFor(state, call, ramp);
  return isTrusted || ramp.size < OPENING ? FAST_GROWTH : 0;
}

/** A call that is not refused in time is taken to be accepted. Time confirms a full ramp evenly, so slow answers bring no bursts. */
function unconfirmed(scope: Scope, now: number): number {
  const { size, unconfirmed, at } = scope.ramp!;
  return Math.max(0, unconfirmed - (size * Math.max(0, now - at)) / confirmMs(scope));
}

function confirm(ramp: Ramp, calls: number, growth: number, now: number): void {
  // A ramp that is not used has shown nothing, and so does not grow.
  if (ramp.unconfirmed >= ramp.size / 2) ramp.size += growth * calls;
  ramp.unconfirmed = Math.max(0, ramp.unconfirmed - calls);
  ramp.at = now;
}
