/** What a call takes from a budget of tokens or bytes, learned from the drops in that budget. */
export interface Estimate {
  samples: number;
  mean: number;
  /** The most that a single call is known to have taken of late. */
  peak: number;
}

/** Answers that the mean is taken over. */
const MEMORY = 64;

/**
 * Adds the drop that one answer brought. Out of order, one answer brings the drop of several and the
 * rest bring none, which leaves the mean right; the peak shares a drop among all who may have caused it.
 */
export function learn(estimate: Estimate | undefined, drop: number, othersInFlight: number): Estimate {
  const { samples = 0, mean = 0, peak = 0 } = estimate ?? {};
  return {
    samples: samples + 1,
    mean: mean + (drop - mean) / Math.min(samples + 1, MEMORY),
    peak: Math.max(peak * (1 - 0.25 / MEMORY), drop / (1 + othersInFlight)),
  };
}

/** A young estimate is trusted with no more calls at once than it has samples. */
export const trusted = (estimate: Estimate | undefined, inFlight: number) =>
  estimate ? inFlight < estimate.samples || estimate.samples >= MEMORY : !inFlight;
