import { RouteNames } from '../pacing/routes.js';
import type { Cell } from '../sharing/cell.js';

/** What the limiter has for one state key. */
export class Key {
  readonly routeNames = new RouteNames();
  /** Requests between arrival and end; the key is kept while there are any. */
  active = 0;
  /** Those of them that are on the wire. */
  inFlight = 0;
  usedAt = 0;
  /** The vendor by which the routes of its waiting calls were named. */
  vendor?: string;
  /** The server's last refusal, and when it came. */
  lastRefusal?: unknown;
  refusedAt = -Infinity;
  /** The calls that wait outside the queue: for what, and until when if that is known. */
  aside?: Set<{ reason: string; until?: number }>;

  constructor(
    readonly name: string,
    readonly cell: Cell,
  ) {}

  /** Counts a call as waiting for this reason until `work` settles. */
  async waitOn<T>(reason: string, work: T | Promise<T>, until?: number): Promise<T> {
    const wait = { reason, until };
    (this.aside ??= new Set()).add(wait);
    try {
      return await work;
    } finally {
      this.aside.delete(wait);
    }
  }
}
