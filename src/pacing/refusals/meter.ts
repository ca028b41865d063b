// Estimates a limit from its refusals. Between two recoveries a server accepts what its limit allows, however it counts.
import type { Traffic } from '../limits/traffic.js';

export interface Meter {
  /** Where the present run began, in the scope's busy time and in its served calls. */
  start: { ms: number; served: number };
  last?: Measurement;
  /** The fewest calls in flight at a refusal: in the present run, and the range of that over earlier runs. */
  inFlight?: number;
  inFlights?: Range;
}

interface Measurement extends Pace {
  /** The calls that have agreed on it, and the best rate that a whole run has had under a pace. */
  calls: number;
  best: number;
  /** The first refusal of the series, and the calls served before it, which are about the server's burst. */
  since: number;
  burst: number;
}

interface Range {
  fewest: number;
  most: number;
}

/** A limit to keep to: calls a millisecond or, if there is a `cap`, calls in flight. */
export interface Pace {
  rate: number;
  cap?: number;
  learnedAt: number;
  plateauMs: number;
}

/** A spell of refusals that has ended: the first of them, the last, whether that had Retry-After, and when a call got through. */
interface Recovery {
  since: number;
  at: number;
  told: boolean;
  probeAt: number;
}

/** What a recovery teaches: the meter to go on with, and a pace. */
export interface Lesson {
  meter: Meter;
  pace?: Pace;
}

/** A first run needs this many calls. A later one that is shorter than whole is too noisy to judge, and is added to the next. */
const MIN_RUN = 3;
const WHOLE_RUN = 20;
/** Measurements agree if they differ by less than this share. */
const AGREEMENT = 0.2;
/** A rate under this share of the best shows that slowing down has not helped. */
export const COLLAPSE = 0.67;
/** A plateau lasts this many times the calls that it was measured on, within bounds. Each refusal costs a pause, so those count too. */
const PLATEAU = { runs: 3, minCalls: 40, maxCalls: 600, maxPauses: 60 };
/** Nor is it longer than this many times the refusals have lasted, unless it is brief. Beside a stated budget, it is always brief. */
const PLATEAU_PER_REFUSED_MS = 2.5;
const BRIEF_PLATEAU_MS = 7000;
/** A pace may run ahead of the calls that are sent, so what it has kept counts for no more than this many times their mean. */
const MAX_KEPT = 3;
/** How much of its last second a Retry-After is taken to have been rounded up by. */
const ROUNDING = 0.7;
/** The largest share of the calls in flight that may be on the network, and not at the server. */
const MAX_UNCERTAINTY = 0.6;

/** The calls served before the last one sent, which begins a run. */
const served = ({ sent, unserved }: Traffic) => sent - unserved - 1;

const agree = (a: number, b: number) => Math.abs(a / b - 1) < AGREEMENT;

/** A meter that has measured nothing, and starts now. */
export const restarted = (traffic: Traffic, now: number): Meter => ({
  start: { ms: now - traffic.idleMs, served: served(traffic) },
});

/** Whether the present run is about as long as the last. */
export const isRepeatedRun = ({ start, last }: Meter, traffic: Traffic) =>
  last !== undefined && agree(served(traffic) - start.served + 1, last.calls + 1);

/** Notes how many other calls were in flight at a refusal. */
export const withInFlight = (meter: Meter, count: number): Meter => ({
  ...meter,
  inFlight: Math.min(meter.inFlight ?? count, count),
});

/** How far a pace has risen. It stays near 1 for its plateau, and then runs away, so that a lifted limit is found. */
export const riseOf = ({ learnedAt, plateauMs }: Pace, now: number) =>
  2 ** Math.min(30, ((now - learnedAt) / plateauMs) ** 4);

/** The time between two calls. */
export const gapOf = (pace: Pace, now: number) => (pace.cap ? 0 : 1 / (pace.rate * riseOf(pace, now)));

/** Measures the run that a probe ends, if it is accepted. `stated`: the server states other limits. */
export function measure(meter: Meter, traffic: Traffic, recovery: Recovery, stated: boolean): Lesson {
  const { last, start, inFlight = 0 } = meter;
  const { at, told, probeAt } = recovery;
  const run = served(traffic) - start.served;
  if (!last && run < MIN_RUN) return { meter };
  // The limit lifted before the probe: since the last refusal, or within the second that Retry-After was rounded up by.
  const earlyMs = told ? Math.min(1000, probeAt - at) * ROUNDING : (probeAt - at) / 2;
  const end = { ms: probeAt - earlyMs - traffic.idleMs, served: served(traffic) };
  const mean = Math.max(1, run) / Math.max(1, end.ms - start.ms);
  const kept = last && !last.cap ? keptRate(last, run, recovery.since) : 0;
  const rate = Math.max(mean, Math.min(kept, MAX_KEPT * mean));

  const { fewest = inFlight, most = inFlight } = meter.inFlights ?? {};
  const inFlights = { fewest: Math.min(fewest, inFlight), most: Math.max(most, inFlight) };
  const cap = meter.inFlights && capOf(inFlights, traffic);
  const isWhole = !last || run >= WHOLE_RUN;
  if (last && isWhole && !cap && rate < COLLAPSE * last.best) return { meter: { start: end, inFlights } };

  const calls = run + (last && isWhole && (cap || agree(rate, last.rate)) ? last.calls : 0);
  const { since, burst } = last ?? { since: recovery.since, burst: run };
  const best = last ? Math.max(last.best, isWhole ? mean : 0) : 0;
  const plateauMs = Math.min(
    Math.max(PLATEAU.minCalls, PLATEAU.runs * calls) / rate,
    Math.max(PLATEAU.maxCalls / rate, PLATEAU.maxPauses * (probeAt - recovery.since)),
    Math.max(BRIEF_PLATEAU_MS, stated ? 0 : PLATEAU_PER_REFUSED_MS * Math.max(at - since, probeAt - at)),
  );
  const pace = { rate, cap, learnedAt: probeAt, plateauMs };
  return {
    pace,
    meter: {
      start: isWhole ? end : start,
      last: { ...pace, calls, best, since, burst },
      inFlights,
    },
  };
}

/** A pace that has risen was still within the limit one burst before it was refused. The run's mean would understate that. */
function keptRate(last: Measurement, run: number, refusedAt: number): number {
  const rise = riseOf(last, refusedAt);
  if (run < 0.9 * last.burst || rise < 1.05) return 0;
  const keptAt = Math.max(last.learnedAt, refusedAt - last.burst / (last.rate * rise));
  return 0.97 * last.rate * riseOf(last, keptAt);
}

/** A cap on calls in flight refuses at about the same number each time. */
function capOf({ fewest, most }: Range, { refusalMs = 0, answerMs = Infinity }: Traffic): number | undefined {
  // Calls that are on the network are in flight for us, and not for the server. A refusal's time is all network.
  const uncertainty = Math.min(MAX_UNCERTAINTY, (1.5 * refusalMs) / answerMs);
  return fewest >= Math.max(2, most * (1 - uncertainty) - 2) ? fewest : undefined;
}
