// Has a repeat of a refused GET wait with it, since it would only be refused too.
import type { RefusedRead } from '../scheduling/job.js';
import { ExpiringMap } from '../util/expiring-map.js';
import type { Request } from './request.js';
import { addressOf } from './target.js';

/** A refusal is remembered for this long after its wait. */
const KEEP_MS = 60_000;

interface Entry {
  read: RefusedRead;
  /** When the same GET was first refused, and how many calls its route had sent by then. */
  since: number;
  sent: number;
  expiresAt: number;
}

export class Repeats {
  readonly #entries = new ExpiringMap<Entry>(({ expiresAt }) => expiresAt < performance.now());
  /** When the last entry expires. From then on, no request needs a name. */
  #expiresAt = 0;
  #count = 0;

  /** The refused GET that a request repeats, if it is still waiting. A request waits for one at most. */
  awaitedBy(request: Request): RefusedRead | undefined {
    const { job, attempts } = request;
    const read = attempts || job.repeats ? undefined : this.#find(request)?.read;
    return read && job.key.cell.time(performance.now()) < read.testAt ? read : undefined;
  }

  /** Notes a refusal, and gives how many calls the route had sent when the same GET was refused before. */
  refuse(request: Request, waitMs: number, maxPauseMs: number): number | undefined {
    if (!request.headers) return undefined;
    const { key, route } = request.job;
    const now = performance.now();
    const before = this.#find(request);
    const time = key.cell.time(now);
    const heldMs = Math.min(waitMs, maxPauseMs);
    const entry = {
      read: { lane: `repeat ${this.#count++}`, until: time + waitMs, testAt: time + heldMs },
      since: before?.since ?? now,
      sent: before?.sent ?? key.cell.state.scopes[route.name]?.sent ?? Infinity,
      expiresAt: now + heldMs + KEEP_MS,
    };
    this.#entries.set(nameOf(request), entry);
    this.#expiresAt = Math.max(this.#expiresAt, entry.expiresAt);
    return before?.sent;
  }

  /** Forgets the refusals of a GET that has now been accepted. */
  accept(request: Request, sentAt: number): void {
    if (sentAt > (this.#find(request)?.since ?? Infinity)) this.#entries.delete(nameOf(request));
  }

  /** Ends the wait of those that repeat a GET which is given up on. */
  release(request: Request): void {
    const read = this.#find(request)?.read;
    if (read) read.testAt = 0;
  }

  #find(request: Request): Entry | undefined {
    const now = performance.now();
    const entry = request.headers && now < this.#expiresAt ? this.#entries.get(nameOf(request)) : undefined;
    return entry && now < entry.expiresAt ? entry : undefined;
  }
}

/** A cookie or a tenant's header makes it another call. */
function nameOf(request: Request): string {
  const { job, wire, headers } = request;
  const { data } = wire.config as { data?: unknown };
  const body = typeof data === 'string' ? data : '';
  return (request.name ??= [job.key.name, addressOf(wire.config), Object.entries(headers!), body].join(' '));
}
