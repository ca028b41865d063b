// Keeps the writes to one URL in order. They go side by side, as without us, until one of them is held or refused.
import type { Request } from './request.js';
import { addressOf } from './target.js';

const ORDERED = ['put', 'patch', 'delete'];

/** The unfinished writes to one URL, oldest first. */
interface Chain {
  address: string;
  unsent: Set<Request>;
  sent: Set<Request>;
  /** Those of the sent ones that were refused, and wait to go again. */
  refused: Set<Request>;
  /** Writes that arrived up to this place in the order go one at a time. */
  serialUpTo: number;
  /** The place of the newest write, and of the newest that may have been carried out. */
  newest: number;
  carriedOut: number;
  waiting: Map<Request, () => void>;
}

const first = (requests: Set<Request>) => requests.values().next().value;

export class Writes {
  readonly #byAddress = new Map<string, Chain>();
  readonly #chains = new Map<Request, Chain>();

  /** Counts a request in, if it is a write. Each `arrive` needs one `leave`. */
  arrive(request: Request): void {
    const { wire, job } = request;
    if (!ORDERED.includes(wire.config.method ?? '')) return;
    const address = `${job.key.name} ${addressOf(wire.config)}`;
    const chain: Chain = this.#byAddress.get(address) ?? {
      address,
      unsent: new Set(),
      sent: new Set(),
      refused: new Set(),
      serialUpTo: -1,
      newest: -1,
      carriedOut: -1,
      waiting: new Map(),
    };
    this.#byAddress.set(address, chain);
    this.#chains.set(request, chain);
    const isHeld = chain.sent.size
      ? chain.refused.size > 0
      : chain.unsent.size > 0 && !first(chain.unsent)!.permit;
    if (isHeld) chain.serialUpTo = job.order;
    chain.newest = job.order;
    chain.unsent.add(request);
  }

  /** Whether it has to wait for another write. */
  holds(request: Request): boolean {
    const chain = this.#chains.get(request);
    if (!chain) return false;
    const { unsent, sent, refused } = chain;
    if (refused.has(request)) return request !== first(sent) || sent.size > refused.size;
    return request !== first(unsent) || (sent.size > 0 && this.isSerial(request));
  }

  /** Whether it waits for earlier writes to end, and not only to leave. */
  isSerial(request: Request): boolean {
    return request.job.order <= this.#chains.get(request)!.serialUpTo;
  }

  /** Whether a later write has been carried out, which this one would undo. */
  isOvertaken(request: Request): boolean {
    return request.attempts > 0 && request.job.order < (this.#chains.get(request)?.carriedOut ?? -1);
  }

  /** Resolves once a write that is held no longer is. */
  turn(request: Request): Promise<void> {
    return new Promise((resolve) => this.#chains.get(request)!.waiting.set(request, resolve));
  }

  send(request: Request): void {
    this.#change(request, ({ unsent, sent, refused }) => {
      unsent.delete(request);
      refused.delete(request);
      sent.add(request);
    });
  }

  refuse(request: Request): void {
    this.#change(request, (chain) => {
      chain.refused.add(request);
      chain.serialUpTo = chain.newest;
    });
  }

  leave(request: Request): void {
    this.#change(request, (chain) => {
      const { unsent, sent, refused, waiting } = chain;
      if (sent.has(request) && !refused.has(request))
        chain.carriedOut = Math.max(chain.carriedOut, request.job.order);
      for (const each of [unsent, sent, refused, waiting, this.#chains]) each.delete(request);
      if (!unsent.size && !sent.size) this.#byAddress.delete(chain.address);
    });
  }

  /** Only the oldest write, and the oldest unsent one, can be next. */
  #change(request: Request, change: (chain: Chain) => void): void {
    const chain = this.#chains.get(request);
    if (!chain) return;
    change(chain);
    for (const next of [first(chain.sent), first(chain.unsent)])
      if (next && !this.holds(next)) chain.waiting.get(next)?.();
  }
}
