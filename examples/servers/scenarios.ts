// The servers that the integration tests and the benchmark both run against.
import { ietf, skewed } from './apis.js';
import { serveExpress, serveFastify } from './frameworks.js';
import { slidingWindow } from './limiters.js';
import { serve, type Server } from './serve.js';

export interface Scenario {
  start(limit: number, windowMs: number): Promise<Server>;
  /** Its resets are epoch seconds, rounded up. */
  epoch?: boolean;
  /** Its limits, as multiples of the size and the window, where it has more than one. */
  stacked?: [size: number, windows: number][];
}

const draft = (standardHeaders: 'draft-6' | 'draft-7' | 'draft-8'): Scenario => ({
  start: (limit, windowMs) => serveExpress({ limit, windowMs, standardHeaders }),
});

export const SCENARIOS: Record<string, Scenario> = {
  'express draft-6': draft('draft-6'),
  'express draft-7': draft('draft-7'),
  'express draft-8': draft('draft-8'),
  'express legacy': {
    start: (limit, windowMs) =>
      serveExpress({ limit, windowMs, standardHeaders: false, legacyHeaders: true }),
    epoch: true,
  },
  // Over three windows the outer limit allows two windows' worth, so each of them binds in turn.
  'express stacked': {
    start: (limit, windowMs) =>
      serveExpress({ limit: 2 * limit, windowMs: 3 * windowMs }, { limit, windowMs }),
    stacked: [
      [2, 3],
      [1, 1],
    ],
  },
  fastify: { start: serveFastify },
  'sliding window': {
    start: (limit, windowMs) => serve(ietf(limit, windowMs, slidingWindow(limit, windowMs))),
  },
  'clock a minute off': { start: (limit, windowMs) => serve(skewed(limit, windowMs, -60_000)), epoch: true },
};
