import type { RateLimitInfo } from '../model/info.js';

/** The text of a pacing record, format 2. Times are epoch milliseconds on the store's clock, plus `skew`. */
export interface PacingRecord {
  version: 2;
  /** When it was written. */
  at: number;
  /** How far the store's clock has been set back since the record was made. */
  skew: number;
  /** `scope` is a route's name, or empty for the whole key. */
  pauses: { scope: string; at: number; until: number }[];
  /** What was `left` of a limit `at` a time, when the server says there is more, and `until` when it has refused. */
  budgets: { id: string; limit: RateLimitInfo; left: number; at: number; resetAt?: number; until: number }[];
  /** The ids of the budgets that each route draws on. */
  routes: Record<string, string[]>;
  /** What declared limits have counted: `[time, amount]`, oldest first. */
  logs: { perMs: number; unit: string; entries: [number, number][] }[];
  /** Calls in flight, which count for as long as their worker is alive. */
  flights: { worker: string; route: { name: string; head: string }; at: number; count: number }[];
  workers: { id: string; until: number; waiting: boolean; taken: number; turnEnds: number }[];
  /** What has been learned beyond that. It is private to a release. */
  hints?: object;
}
