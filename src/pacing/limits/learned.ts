// The rate that refusals teach. Between two recoveries a server accepts what its limit allows, however it counts.
import { isAccepted } from '../../model/outcome.js';
import { holdFor, longer, type Hold } from '../hold.js';
import { inScope, scopeNames, scopeOf, WHOLE_KEY, type Limit, type Scope } from '../state.js';
import { learnedCap } from './crowd.js';
const T = (globalThis as any).T ?? {};

type Pace = NonNullable<Scope['pace']>;

/** Calls go at this share of the rate that was measured, to begin with. */
const SHARE = T.share ?? 1;
/** Fewer accepted calls than this are no measurement. */
const MIN_SAMPLE = 3;
/** The pace doubles in this many times the length of the measurement, and in twice as long each time that two agree. */
const RISE = T.rise ?? 2;
const AGREEMENT = T.agree ?? 0.15;
/** Once it has risen this much, nothing is left of what was learned. */
const FADED = 50;
/** A call that is late lets the next be early, by this many gaps at most. */
const CATCH_UP = T.catchup ?? 4;

export const learned: Limit = {
  hold(state, call, _, now) {
    let hold: Hold | undefined;
    for (const name of scopeNames(call)) {
      const scope = state.scopes[name];
      if (!scope?.pace || (scope.pause && scope.pause.probeAt === undefined) || learnedCap(scope)) continue;
      const delayMs = scope.pace.lastAt + gapOf(scope.pace, now) - now;
      // The gap shrinks while the call waits.
      const recheckMs = Math.min(delayMs, scope.pace.riseMs / 10);
      if (delayMs > 0 && delayMs <= call.patienceMs) hold = longer(hold, holdFor('learned-rate', delayMs, { recheckMs }));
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
      if (gap * pace.rate * FADED < 1) scope.pace = undefined;
    }
  },

  settle(state, { call, sentAt }, outcome, _, now) {
    for (const name of scopeNames(call)) {
      const scope = scopeOf(state, name, now);
      scope.activeAt = now;
      if (!outcome || outcome.refusal) scope.run.accepted--;
      else if (isAccepted(outcome)) scope.answerMs = (scope.answerMs ?? now - sentAt) * (1 - 1 / 32) + (now - sentAt) / 32;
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
const gapOf = ({ rate, learnedAt, riseMs }: Pace, now: number) => 1 / (rate * (SHARE + ((now - learnedAt) / riseMs) ** 3));

/** Learns the rate of the run that a probe ends, if it is accepted. `maxRiseMs` bounds how long that is trusted. */
export function measure({ run }: Scope, pause: NonNullable<Scope['pause']>, maxRiseMs: number, now: number): Pace | undefined {
  const { before, at, told } = pause;
  const accepted = run.accepted - 1;
  if (accepted < (before ? (T.minsample ?? 1) : MIN_SAMPLE)) return before;
  // The limit lifted at some time before the probe: since the last refusal, or within the second that Retry-After was rounded up by.
  const earlyMs = told ? Math.min(1000, now - at) * (T.midtold ?? 0.5) : (now - at) * (T.mid ?? 0.5);
  const runMs = Math.max(1, now - earlyMs - run.since);
  const rate = accepted / runMs;
  const agrees = before && Math.abs(rate / before.rate - 1) < AGREEMENT;
  const riseMs = agrees ? (T.dbl ?? 3) * Math.max(before.riseMs, (T.floor ?? 1) * runMs) : (before ? RISE : (T.first ?? 2)) * Math.max(runMs, (T.mincalls ?? 0) / rate);
  return { rate, learnedAt: now, riseMs: Math.min(maxRiseMs, riseMs), lastAt: now };
}
