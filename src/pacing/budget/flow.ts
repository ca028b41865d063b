// A budget whose units come back a few at a time: a token bucket, or a window that weighs the one before.
import type { Report } from '../../model/outcome.js';
import { SECOND, type Budget } from './budget.js';

/** The expected rate counts for as much as this many measured units. */
const PRIOR_UNITS = 2;
/** A measured rate is shaded by this much. The rest builds up at the server, and the next report hands it out. */
const SHADE = 0.98;
/** A measurement goes back this many budgets' worth at most, so that it follows a change. */
const MEMORY = 4;

/** Starts measuring from a time at which `total` had come back. */
export function startFlow(budget: Budget, at: number, total: number, rate: number): void {
  budget.flow = { rate, origin: { at, total, rate }, weighted: budget.flow?.weighted };
  budget.trial = undefined;
}

/** Takes in a report, by which `total` had come back at `at`. */
export function measureFlow(budget: Budget, { remaining }: Report, at: number, total: number): void {
  const { flow, size } = budget;
  const origin = flow!.origin!;
  // A full bucket spills, which hides its rate.
  if (remaining >= 0.75 * size) return startFlow(budget, at, total, flow!.rate);
  // Reports are whole numbers, so up to one unit of the rise may have been there before.
  const risen = Math.max(0, total - origin.total - 1);
  flow!.rate = (SHADE * (risen + PRIOR_UNITS)) / (at - origin.at + PRIOR_UNITS / origin.rate);
  if (risen > Math.max(100, MEMORY * size))
    flow!.origin = { at: (origin.at + at) / 2, total: (origin.total + total) / 2, rate: flow!.rate };
}

/** Takes in a rate that the server states. It comes from rounded figures, which matter least when the bucket is emptiest. */
export function stateFlow(budget: Budget, { refillPerSecond, resetSeconds = 0, quota }: Report): void {
  const { flow, windowMs, info } = budget;
  const rate = refillPerSecond! / SECOND;
  const better =
    !flow || flow.origin || quota !== info.quota || resetSeconds * SECOND > windowMs * 0.9 || !resetSeconds;
  budget.flow = { rate: better ? rate : Math.min(rate, flow.rate) };
  budget.windowMs = flow ? Math.max(windowMs, resetSeconds * SECOND) : resetSeconds * SECOND;
  budget.trial = undefined;
}
