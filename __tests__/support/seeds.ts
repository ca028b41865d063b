// How widely the seeded tests draw. `npm test` is narrow, and .ci/run widens it.
import * as fc from 'fast-check';

export const seed = Number(process.env.SIMULATION_SEED ?? 1);
/** Multiplies the rounds of a matrix and the runs of a property. */
export const width = Number(process.env.SIMULATION_WIDTH ?? 1);

export const expectAlways = (property, runs, more = {}) =>
  fc.assert(property, { seed, numRuns: runs * width, endOnFailure: true, ...more });
