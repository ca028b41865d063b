// Keeps the writes to one URL in order. They go side by side, as without us, until one of them is held or refused.
import { holdFor, PAUSED, PENDING, type Hold } from '../pacing/hold.js';
import type { Call } from '../scheduling/call.js';
import type { Scheduler } from '../scheduling/scheduler.js';
import { addressOf } from './target.js';

const ORDERED = ['put', 'patch', 'delete'];

/** The unfinished writes to one URL, oldest first. */
class Chain {
  readonly unsent = new Set<Call>();
  readonly sent = new Set<Call>();
  /** Those of the sent ones that were refused, and wait to go again. */
  readonly refused = new Set<Call>();
  /** Writes that arrived up to this place in the order go one at a time. */
  serialUpTo = -1;
  /** The place of the newest write, and of the newest that may have been carried out. */
  newest = -1;
  carriedOut = -1;

  constructor(readonly address: string) {}
}

const first = (calls: Set<Call>) => calls.values().next().value;

export class Writes {
  readonly #byAddress = new Map<string, Chain>();
  readonly #chains = new Map<Call, Chain>();

  constructor(private readonly scheduler: Scheduler) {}

  /** Counts a call in, if it is a write. With one slot the queue keeps the order by itself. */
  arrive(call: Call): void {
    const { admission } = this.scheduler;
    if (!ORDERED.includes(call.method) || admission.isSerial) return;
    const address = `${call.key.id} ${addressOf(call.facts.config)}`;
    const chain = this.#byAddress.get(address) ?? new Chain(address);
    const { unsent, sent, refused } = chain;
    this.#byAddress.set(address, chain);
    this.#chains.set(call, chain);
    const isHeld = sent.size ? refused.size > 0 : unsent.size > 0 && !admission.permitOf(first(unsent)!);
    if (isHeld) chain.serialUpTo = call.order;
    chain.newest = call.order;
    unsent.add(call);
  }

  hold(call: Call): Hold | undefined {
    const chain = this.#chains.get(call);
    if (!chain) return undefined;
    const { unsent, sent, refused, serialUpTo, carriedOut } = chain;
    if (call.attempts && call.order < carriedOut) throw new Error('A later write has been carried out');
    const isSerial = call.order <= serialUpTo;
    const isNext = refused.has(call)
      ? call === first(sent) && sent.size === refused.size
      : call === first(unsent) && !(isSerial && sent.size);
    return isNext ? undefined : holdFor(isSerial ? PAUSED : PENDING, 0, { gate: call.id });
  }

  send(call: Call): void {
    this.#change(call, ({ unsent, sent, refused }) => {
      unsent.delete(call);
      refused.delete(call);
      sent.add(call);
    });
  }

  refuse(call: Call): void {
    this.#change(call, (chain) => {
      chain.refused.add(call);
      chain.serialUpTo = chain.newest;
    });
  }

  leave(call: Call): void {
    this.#change(call, (chain) => {
      const { unsent, sent, refused } = chain;
      if (sent.has(call) && !refused.has(call)) chain.carriedOut = Math.max(chain.carriedOut, call.order);
      for (const each of [unsent, sent, refused, this.#chains]) each.delete(call);
      if (!unsent.size && !sent.size) this.#byAddress.delete(chain.address);
    });
  }

  /** Only the oldest write, and the oldest unsent one, can be next. */
  #change(call: Call, change: (chain: Chain) => void): void {
    const chain = this.#chains.get(call);
    if (!chain) return;
    change(chain);
    this.scheduler.queue.wake(...[chain.sent, chain.unsent].flatMap((calls) => first(calls)?.id ?? []));
  }
}
