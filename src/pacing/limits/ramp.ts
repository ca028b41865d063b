// Opens gradually: only so many calls may be unconfirmed at once, and each that is confirmed makes room for more.
import { isAccepted, type Outcome } from '../../model/outcome.js';
import { CONFIRM_MS, longer, pending, type Hold } from '../hold.js';
import {
  budgetsFor,
  scopeNames,
  scopeOf,
  WHOLE_KEY,
  type Call,
  type KeyState,
  type Limit,
  type Rules,
  type Scope,
} from '../state.js';

type Ramp = NonNullable<Scope['ramp']>;

/** The size after the first confirmation, and the largest. */
const OPENING = 8;
const MAX_SIZE = 300;
/** What each confirmed call adds. It is more where the ramp is stopped in time: under a stated budget, or when calls leave evenly. */
const GROWTH = 0.2;
const FAST_GROWTH = 1;

export const ramp: Limit = {
  hold(state, call, rules, now) {
    // A lease asks for room for many, but takes its calls one by one.
    const calls = call.slackMs ? 1 : call.count;
    let hold: Hold | undefined;
    for (const name of scopeNames(call)) {
      const ramp = state.scopes[name]?.ramp;
      const excess = ramp ? unconfirmed(ramp, now) + calls - ramp.size : 0;
      if (excess > 1e-6) hold = longer(hold, pending((excess * CONFIRM_MS) / ramp!.size));
    }
    return hold;
  },

  reserve(state, { call }, rules, now) {
    for (const name of scopeNames(call)) {
      const ramp = (scopeOf(state, name, now).ramp ??= {
        size: firstSize(state, name, rules),
        unconfirmed: 0,
        at: now,
        since: now,
        opened: false,
      });
      const byTime = ramp.unconfirmed - unconfirmed(ramp, now);
      confirm(ramp, byTime, growthByTime(state, call), now);
      ramp.unconfirmed++;
    }
  },

  settle(state, { call, sentAt }, outcome, _, now) {
    for (const name of scopeNames(call)) {
      const ramp = state.scopes[name]?.ramp;
      if (!ramp || sentAt < ramp.since) continue;
      const byTime = ramp.unconfirmed - unconfirmed(ramp, now);
      const byAnswer = Math.max(0, 1 - (now - sentAt) / CONFIRM_MS);
      const good = outcome && (isAccepted(outcome) || outcome.limits.length > 0);
      confirm(ramp, byTime, good ? growthByTime(state, call) : 0, now);
      confirm(ramp, byAnswer, good ? growthFor(state, call) : 0, now);
      if (good && !outcome.refusal) open(ramp, outcome);
      // A bare 503 may be a gateway's way of refusing.
      if (outcome?.status === 503 && !good) ramp.size = Math.max(1, ramp.size / 2);
    }
  },
};

/** Starts a scope's ramp again, as wide as a steady `rate` needs. */
export function restart(scope: Scope, now: number, rate = 0): void {
  const size = Math.min(MAX_SIZE, Math.max(OPENING, 1.5 * rate * CONFIRM_MS));
  scope.ramp = { size, unconfirmed: 0, at: now, since: now, opened: true };
}

/** Has a scope's next call go alone. */
export function close(scope: Scope, now: number): void {
  scope.ramp = { size: 1, unconfirmed: 0, at: now, since: now, opened: false };
}

/** The first good answer opens a ramp, unless it says that nothing is left. */
function open(ramp: Ramp, { limits }: Outcome): void {
  if (!ramp.opened && limits.every(({ remaining }) => remaining))
    [ramp.size, ramp.opened] = [Math.max(ramp.size, OPENING), true];
}

/** A new route may have a smaller budget of its own, on a server that has any. */
const firstSize = (state: KeyState, name: string, { coldStartBurst }: Rules) =>
  name === WHOLE_KEY || (!state.routes[name] && Object.keys(state.budgets).length)
    ? coldStartBurst
    : Math.max(OPENING, coldStartBurst);

const growthFor = (state: KeyState, { route }: Call) =>
  budgetsFor(state, route).length ? FAST_GROWTH : GROWTH;

/** Only slow answers leave it to time to send calls evenly. */
const growthByTime = (state: KeyState, call: Call) =>
  state.scopes[WHOLE_KEY]!.answerMs! < CONFIRM_MS / 2 ? growthFor(state, call) : FAST_GROWTH;

/** Time confirms a full ramp in `CONFIRM_MS`. It does so evenly, so that slow answers bring no bursts. */
const unconfirmed = ({ size, unconfirmed, at }: Ramp, now: number) =>
  Math.max(0, unconfirmed - (size * Math.max(0, now - at)) / CONFIRM_MS);

function confirm(ramp: Ramp, calls: number, growth: number, now: number): void {
  // A ramp that is not used has shown nothing, and so does not grow.
  if (growth && calls && ramp.unconfirmed >= ramp.size / 2) {
    const grown = ramp.size + growth * calls;
    ramp.size = Math.max(ramp.size, Math.min(MAX_SIZE, grown));
  }
  ramp.unconfirmed = Math.max(0, ramp.unconfirmed - calls);
  ramp.at = now;
}
