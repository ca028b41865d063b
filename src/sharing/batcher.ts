import { StoreError, StoreTimeout } from '../model/errors.js';
import type { Store, StoreChange, StoreRecord, StoreWrite } from '../stores/store.js';
import { Alarm, sleep } from '../util/alarm.js';

/** Since when a store has done nothing but fail. */
export interface Outage {
  since?: number;
}

export interface BatchHandler<Item> {
  /** Decides the write for a batch, and leaves each item's result on the item. It may run again. */
  change(items: Item[], record: StoreRecord | undefined, now: number): StoreWrite | void;
  /** Called once for each batch, before the next begins. */
  done(items: Item[], error?: StoreError): void;
  /** If set, a batch is tried again until the outage has lasted the timeout. */
  retries?: { outage: Outage; before(items: Item[], cause: unknown): void };
}

interface Batch<Item> {
  items: Item[];
  /** It has succeeded or failed, and may not reach the store any more. */
  over: boolean;
  /** The record could not be read, which trying again will not mend. */
  unreadable?: boolean;
  done?: Promise<void>;
}

const RETRY_MS = 50;
/** A store that keeps answering, but gives the record to other writers, has this many timeouts. */
const CONTENDED_TIMEOUTS = 15;

/** Sends the items for one record to the store together, with one call in flight. */
export class Batcher<Item> {
  readonly #store: Store;
  readonly #key: string;
  readonly #handler: BatchHandler<Item>;
  /** The batch that items can still join, which it is until the store first asks for its change. */
  #open?: Batch<Item>;
  #last?: Promise<void>;
  /** When the store last ended an update, or asked for its change again. Either shows that it is alive. */
  #heardAt = -Infinity;
  #roundTripMs?: number;

  constructor(store: Store, key: string, handler: BatchHandler<Item>) {
    this.#store = store;
    this.#key = key;
    this.#handler = handler;
  }

  /** About the least time that an update takes. */
  get roundTripMs(): number {
    return this.#roundTripMs ?? 0;
  }

  /** Never rejects: the handler hears of a failure, at the latest when the store has been silent for `timeoutMs`. */
  submit(item: Item, timeoutMs: number): Promise<void> {
    if (this.#open) {
      this.#open.items.push(item);
      return this.#open.done!;
    }
    const batch: Batch<Item> = (this.#open = { items: [item], over: false });
    return (this.#last = batch.done =
      new Promise((resolve) => {
        const end = (error?: StoreError) => {
          alarm.clear();
          if (batch.over) return;
          batch.over = true;
          if (this.#open === batch) this.#open = undefined;
          resolve(this.#handler.done(batch.items, error));
        };
        const lastChanceAt = performance.now() + CONTENDED_TIMEOUTS * timeoutMs;
        const timeOut = () => {
          const leftMs = Math.min(this.#heardAt + timeoutMs, lastChanceAt) - performance.now();
          if (leftMs > 0) alarm.set(leftMs);
          else end(new StoreError(new StoreTimeout()));
        };
        // In steps, so that a blocked event loop is not taken for a dead store.
        const alarm = new Alarm(timeOut, timeoutMs / 4).set(timeoutMs);
        this.#send(batch, timeoutMs).then(
          () => end(),
          (cause) => end(new StoreError(cause)),
        );
      }));
  }

  async #send(batch: Batch<Item>, timeoutMs: number): Promise<void> {
    const { retries } = this.#handler;
    for (await this.#last; ; await sleep(RETRY_MS)) {
      try {
        const askedAt = performance.now();
        let runs = 0;
        const change: StoreChange = (record, now) => {
          if (runs++) this.#heardAt = performance.now();
          return this.#change(batch, record, now);
        };
        await this.#store.update(this.#key, change, timeoutMs);
        this.#heardAt = performance.now();
        this.#roundTripMs = Math.min(this.#heardAt - askedAt, 1.1 * (this.#roundTripMs || Infinity));
        if (retries) retries.outage.since = undefined;
        return;
      } catch (cause) {
        if (!retries || batch.over || batch.unreadable) throw cause;
        retries.outage.since ??= performance.now();
        if (performance.now() - retries.outage.since > timeoutMs - 2 * RETRY_MS) throw cause;
        retries.before(batch.items, cause);
      }
    }
  }

  #change(batch: Batch<Item>, record: StoreRecord | undefined, now: number): StoreWrite | undefined {
    if (batch.over) throw new StoreTimeout();
    if (this.#open === batch) this.#open = undefined;
    batch.unreadable = true;
    const write = this.#handler.change(batch.items, record, now);
    batch.unreadable = false;
    return write ?? undefined;
  }
}
