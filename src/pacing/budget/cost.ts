// What a call takes from a budget. Where it does not say, the falls between reports tell.
import type { Reading } from './supply.js';

export interface Costs {
  /** What the budget has fallen by over our last so many answers. */
  amount: number;
  calls: number;
  /** The lowest report since units last came back, and when the first call after that was sent. */
  low: Reading;
  since: number;
  /** A call has been refused though something was left, so some cost more than others. */
  varies?: true;
  /** Until when others are taken to be spending too. */
  rivalsUntil: number;
}

/** The answers that the mean is taken over. */
const MEMORY = 200;
/** Rivals are forgotten after three windows, within these bounds. */
const RIVALS_MS = { least: 10_000, most: 45_000 };

export const createCosts = (guess: number, low: Reading): Costs => ({
  amount: guess,
  calls: 1,
  low,
  since: 0,
  rivalsUntil: 0,
});

/** Twice the mean is reserved where costs vary, and in a bucket, which loses nothing by it. */
export const reserveOf = ({ amount, calls, varies }: Costs, isBucket: boolean) =>
  ((varies || isBucket ? 2 : 1) * amount) / calls;

export function noteRefusal(costs: Costs, remaining: number): void {
  if (remaining > 0) costs.varies = true;
}

/**
 * The fall is that of the lowest report, which has seen calls whose answers are still to come. So the mean errs on the
 * high side until they have. `rate` is what flows back in a millisecond.
 */
export function learnCost(costs: Costs, reading: Reading, size: number, rate: number): void {
  const { low, since } = costs;
  if (reading.sentAt < since) return;
  const fall = Math.min(size, low.remaining + rate * (timeOf(reading) - timeOf(low))) - reading.remaining;
  if (fall < 0 && reading.sentAt >= low.countedAt) {
    // Units have come back, which hides what the call took.
    costs.low = reading;
    costs.since = reading.sentAt;
    return;
  }
  costs.amount += Math.max(0, fall) - costs.amount / MEMORY;
  costs.calls += 1 - costs.calls / MEMORY;
  if (fall > 0) costs.low = reading;
}

const timeOf = ({ sentAt, countedAt }: Reading) => (sentAt + countedAt) / 2;

export function noteRivals(costs: Costs, windowMs: number, now: number): void {
  costs.rivalsUntil = now + Math.min(RIVALS_MS.most, Math.max(RIVALS_MS.least, 3 * windowMs));
}
