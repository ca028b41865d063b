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
  /** The server's last refusal, how many it has sent that were not one call's own fault, and when it last sent one. */
  lastRefusal?: unknown;
  refusals = 0;
  refusedAt = -Infinity;
  /** The answers that were no refusal. */
  accepted = 0;
  /** How many calls wait outside the queue, by reason. */
  aside?: Map<string, number>;

  constructor(
    readonly name: string,
    readonly cell: Cell,
  ) {}

  /** Counts a call as waiting for this reason until `work` settles. */
  async waitOn<T>(reason: string, work: T | Promise<T>): Promise<T> {
    const aside = (this.aside ??= new Map<string, number>());
    aside.set(reason, (aside.get(reason) ?? 0) + 1);
    try {
      return await work;
    } finally {
      aside.set(reason, aside.get(reason)! - 1);
    }
  }
}
