// The rate that refusals teach. Between two recoveries a server accepts what its limit allows, however it counts.
import { isAccepted } from '../../model/outcome.js';
import { holdFor, longer, type Hold } from '../hold.js';
import {
  budgetsFor,
  inScope,
  scopeNames,
  scopeOf,
  WHOLE_KEY,
  type Limit,
  type Pace,
  type Pause,
  type Scope,
} from '../state.js';
import { learnedCap } from '../refusal/crowd.js';

/** Fewer accepted calls than this are no first measurement. */
const MIN_SAMPLE = 3;
/** The pace doubles in this many times the length of its run. Each time that two measurements agree, that takes several times as long. */
const RISE = 2.5;
const AGREEMENT = 0.25;
const AGREED_RISE = 4;
/** It takes no longer than this many calls or pauses, by when a refusal costs next to nothing. */
const [MAX_RISE_CALLS, MAX_RISE_PAUSES] = [1000, 60];
/** Beside a stated budget a refusal contradicts the server, and is trusted only briefly: alone, and once another agrees. */
const [STRAY_RISE_MS, BRIEF_RISE_MS] = [1500, 15_000];
/** Once it has risen this much, nothing is left of what was learned. */
const FADED = 50;
/** A call that is late lets the next be early, by this many gaps at most. */
const CATCH_UP = 4;

export const learned: Limit = {
  hold(state, call, _, now) {
    let hold: Hold | undefined;
    for (const name of scopeNames(call)) {
      const scope = state.scopes[name];
      if (!scope?.pace || (scope.pause && scope.pause.probeAt === undefined) || learnedCap(scope)) continue;
      const delayMs = scope.pace.lastAt + gapOf(scope.pace, now) - now;
      // The gap shrinks while the call waits.
      const recheckMs = Math.min(delayMs, scope.pace.riseMs / 10);
      if (delayMs > 0 && delayMs <= call.patienceMs)
        hold = longer(hold, holdFor('learned-rate', delayMs, { recheckMs }));
    }
    return hold;
  },

  reserve(state, ticket, _, now) {
    for (const name of scopeNames(ticket.call)) {
      const scope = scopeOf(state, name, now);
      const { run, pace } = scope;
      // Time in which no call wanted to go says nothing of the limit.
      const idle = !(name === WHOLE_KEY ? ticket.besideOnKey : ticket.beside) && !scope.pause;
      if (idle) run.since += Math.max(0, now - ticket.call.waitedMs - scope.activeAt);
      scope.activeAt = now;
      run.accepted++;
      ticket.sequence = ++scope.sent;
      if (!pace) continue;
      const gap = gapOf(pace, now);
      pace.lastAt = Math.min(now, Math.max(pace.lastAt + gap, now - CATCH_UP * gap));
      if (gap * pace.rate * FADED < 1) [scope.pace, scope.run] = [undefined, { since: now, accepted: 1 }];
    }
  },

  settle(state, { call, sentAt }, outcome, _, now) {
    for (const name of scopeNames(call)) {
      const scope = scopeOf(state, name, now);
      scope.activeAt = now;
      // A server may begin to state its limit after the rate was learned.
      if (scope.pace && budgetsFor(state, call.route).length)
        scope.pace.riseMs = Math.min(scope.pace.riseMs, BRIEF_RISE_MS);
      if (!outcome || outcome.refusal) scope.run.accepted--;
      else if (isAccepted(outcome))
        scope.answerMs = (scope.answerMs ?? now - sentAt) * (1 - 1 / 32) + (now - sentAt) / 32;
    }
  },

  drainMs: (state, calls, _, now) =>
    Math.max(
      0,
      ...Object.entries(state.scopes).map(([name, { pace, pause }]) => {
        const count = calls.reduce((sum, call) => sum + (inScope(name, call.route) ? call.count : 0), 0);
        return count && Math.max(0, (pause?.until ?? 0) - now) + (pace ? count / pace.rate : 0);
      }),
    ),
};

/** The pace rises with the cube of its age: it stays near what was measured for long, and then finds a new limit fast. */
const gapOf = ({ rate, learnedAt, riseMs }: Pace, now: number) =>
  1 / (rate * (1 + ((now - learnedAt) / riseMs) ** 3));

/** Learns the rate of the run that a probe ends, if it is accepted. `stated`: the server has told us of limits, and not of this one. */
export function measure({ run }: Scope, pause: Pause, stated: boolean, now: number): Pace | undefined {
  const { before, since, at, told } = pause;
  const accepted = run.accepted - 1;
  // A probe that goes early, since the pause was absurd, measures only our patience.
  if (accepted < (before ? 1 : MIN_SAMPLE) || now < pause.until) return before;
  // The limit lifted before the probe: since the last refusal, or within the second that Retry-After was rounded up by.
  const earlyMs = told ? Math.min(1000, now - at) / 3 : (now - at) / 2;
  const runMs = Math.max(1, now - earlyMs - run.since);
  const isWhole = before !== undefined && accepted >= 0.9 * before.burst;
  const rate = Math.max(accepted / runMs, isWhole ? keptRate(before, since) : 0);

  const agrees = before && accepted >= MIN_SAMPLE && Math.abs(rate / before.rate - 1) < AGREEMENT;
  const grownMs = agrees ? AGREED_RISE * Math.max(before.riseMs, runMs) : RISE * runMs;
  const mostMs = stated
    ? agrees
      ? BRIEF_RISE_MS
      : STRAY_RISE_MS
    : Math.max(MAX_RISE_CALLS / rate, MAX_RISE_PAUSES * (now - since));
  return {
    rate,
    burst: before?.burst ?? accepted,
    learnedAt: now,
    riseMs: Math.min(mostMs, grownMs),
    lastAt: now,
  };
}

/**
 * The mean of a run that began too slowly, or ended in too long a pause, is too low. If the pace had
 * to rise to be refused, this gives nearly what it was one burst earlier, which the server did bear.
 */
function keptRate(pace: Pace, refusedAt: number): number {
  const gap = gapOf(pace, refusedAt);
  return gap * pace.rate > 0.95
    ? 0
    : 0.97 / gapOf(pace, Math.max(pace.learnedAt, refusedAt - pace.burst * gap));
}
