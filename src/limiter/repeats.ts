// Has a repeat of a refused GET wait with it, since it would only be refused too.
import { holdFor, PAUSED, type Hold } from '../pacing/hold.js';
import type { Call } from '../scheduling/call.js';
import type { Queue } from '../scheduling/queue.js';
import { ExpiringMap } from '../util/expiring-map.js';
import { addressOf } from './target.js';

/** A refusal is remembered for this long after its wait. */
const KEEP_MS = 60_000;

interface RefusedGet {
  gate: string;
  /** The end of its wait, and when a repeat may go, on the clock of its key. */
  until: number;
  testAt: number;
  /** When the same GET was first refused, and how many calls its route had sent by then. */
  since: number;
  sent: number;
  expiresAt: number;
  generation: number;
}

export class Repeats {
  readonly #refused = new ExpiringMap<RefusedGet>(({ expiresAt }) => expiresAt < performance.now());
  /** Of each GET: its headers as it was made, the name that it shares with its repeats, and the one refusal that it waits for. */
  readonly #gets = new Map<Call, { headers: object; name?: string; awaited?: RefusedGet }>();
  /** When the last refusal expires. From then on, no call needs a name. */
  #expiresAt = 0;

  constructor(private readonly queue: Queue) {}

  arrive(call: Call): void {
    if (call.method === 'get') this.#gets.set(call, { headers: { ...call.facts.config.headers } });
  }

  leave(call: Call): void {
    this.#gets.delete(call);
  }

  hold(call: Call, now: number): Hold | undefined {
    const get = call.attempts || now >= this.#expiresAt ? undefined : this.#gets.get(call);
    const refused = get && (get.awaited ?? this.#find(call));
    const time = call.key.cell.time(now);
    if (!refused || time >= refused.testAt || refused.generation !== call.key.generation) return undefined;
    get.awaited = refused;
    const { until, testAt, gate } = refused;
    return holdFor(PAUSED, until - time, { recheckMs: testAt - time, stated: true, gate });
  }

  /** Notes a refusal, and gives how many calls the route had sent when the same GET was refused before. */
  refuse(call: Call, waitMs: number, maxPauseMs: number): number | undefined {
    if (!this.#gets.has(call)) return undefined;
    const { cell } = call.key;
    const now = performance.now();
    const before = this.#find(call);
    const heldMs = Math.min(waitMs, maxPauseMs);
    const expiresAt = now + heldMs + KEEP_MS;
    this.#refused.set(this.#nameOf(call), {
      gate: `${call.id} attempt ${call.attempts}`,
      until: cell.time(now) + waitMs,
      testAt: cell.time(now) + heldMs,
      since: before?.since ?? now,
      sent: before?.sent ?? cell.state.scopes[call.route.name]?.sent ?? Infinity,
      expiresAt,
      generation: call.key.generation,
    });
    this.#expiresAt = Math.max(this.#expiresAt, expiresAt);
    return before?.sent;
  }

  /** Forgets the refusals of a GET that has now been accepted. */
  accept(call: Call, sentAt: number): void {
    if (sentAt > (this.#find(call)?.since ?? Infinity)) this.#refused.delete(this.#nameOf(call));
  }

  /** Ends the wait of those that repeat a GET which waiting has not helped. */
  release(call: Call): void {
    const refused = this.#find(call);
    if (!refused) return;
    refused.testAt = 0;
    this.queue.wake(refused.gate);
  }

  #find(call: Call): RefusedGet | undefined {
    const now = performance.now();
    const refused = now < this.#expiresAt && this.#gets.has(call) && this.#refused.get(this.#nameOf(call));
    return refused && now < refused.expiresAt && refused.generation === call.key.generation
      ? refused
      : undefined;
  }

  /** A cookie or a tenant's header makes it another call. */
  #nameOf(call: Call): string {
    const get = this.#gets.get(call)!;
    const { config } = call.facts;
    const body = typeof config.data === 'string' ? config.data : '';
    return (get.name ??= [call.key.name, addressOf(config), Object.entries(get.headers), body].join(' '));
  }
}
