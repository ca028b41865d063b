import { add } from '../model/cost.js';
import { StoreError } from '../model/errors.js';
import { enter, keepUntil, type Counter, type Entry } from '../quota/ledger.js';
import type { Store, StoreRecord, StoreWrite } from '../stores/store.js';
import { Batcher, type Outage } from './batcher.js';
import { bookText, decodeBook, type Book } from './quota-format.js';

interface Item {
  entry: Entry;
  now?: number;
  /** It has been part of a write, which may have reached the store. */
  written?: boolean;
  failure?: { error: unknown; final?: boolean };
}

/** The counters of one quota key, as a record in a store. */
export class StoredAccount {
  readonly #batcher: Batcher<Item>;
  /** The book as of the last batch, and as of the batch in hand. */
  #last?: Book;
  #draft?: Book;

  constructor(store: Store, quotaKey: string, outage: Outage) {
    this.#batcher = new Batcher(store, `quota:${quotaKey}`, {
      change: (items, record) => this.#change(items, record),
      done: (items, error) => this.#done(items, error),
      retries: { outage, before: dropLowering },
    });
  }

  async submit(entry: Entry, timeoutMs: number): Promise<Entry> {
    const item: Item = { entry };
    await this.#batcher.submit(item, timeoutMs);
    if (item.failure) throw item.failure.error;
    return entry;
  }

  #change(items: Item[], record: StoreRecord | undefined): StoreWrite | undefined {
    // One time for all the runs of a batch, or a run that straddles midnight would differ from the write.
    const now = (items[0]!.now ??= Date.now());
    const found = record && decodeBook(record);
    const book = restore(found, this.#last);
    const restored = book !== found && this.#last !== undefined && book.counters.length > 0;
    const counters = [...book.counters];
    let { origin } = book;
    let changed = restored;
    for (const item of items) {
      if (item.failure?.final) continue;
      item.failure = undefined;
      item.written = true;
      try {
        if (enter(counters, item.entry, now)) changed = true;
        if (item.entry.kind === 'set') origin = { id: origin?.id ?? newId() };
      } catch (error) {
        // A user's strategy has failed, which is no fault of the store's or of the other items.
        item.failure = { error };
      }
    }
    this.#draft = changed ? { counters, origin } : found;
    if (!changed) return undefined;

    const ceilings = book === found ? ceilingsOf(items, found.counters, counters) : undefined;
    const text = ceilings ? record!.text : bookText({ counters, origin });
    return {
      text,
      counts: counters.map(({ count }) => count),
      ttlMs: Math.max(0, keepUntil(counters) - now),
      ceilings,
    };
  }

  #done(items: Item[], error?: StoreError): void {
    if (!error) this.#last = this.#draft;
    // Each gets an error of its own, since each will carry its own request's config.
    else for (const item of items) item.failure = { error: new StoreError(error.cause) };
  }
}

const newId = () => Math.random().toString(36).slice(2, 10);

/** A store that has lost the record gets back the highest counts that any worker saw, on top of what was spent since. */
function restore(found: Book | undefined, last: Book | undefined): Book {
  const book = found ?? { counters: [], origin: { id: newId(), restored: {} } };
  const { origin } = book;
  if (!last || !origin?.restored || origin.id === last.origin?.id) return book;

  const counters = [...book.counters];
  const restored = { ...origin.restored };
  for (const seen of last.counters) {
    const name = `${seen.id} ${seen.windowKey}`;
    const index = counters.findIndex(({ id }) => id === seen.id);
    const present = counters[index];
    const missing = seen.count - (restored[name] ?? 0);
    if (
      missing <= 0 ||
      (present && present.windowKey !== seen.windowKey && !(present.resetAt! < seen.resetAt!))
    )
      continue;
    const since =
      present?.windowKey === seen.windowKey && seen.data === undefined
        ? present.count - (restored[name] ?? 0)
        : 0;
    counters[present ? index : counters.length] = { ...seen, count: add(seen.count, Math.max(0, since)) };
    restored[name] = seen.count;
  }
  return { counters, origin: { id: origin.id, restored } };
}

/** A failed write may have got through. To add twice overspends nothing, but to take away twice would. */
function dropLowering(items: Item[], cause: unknown): void {
  for (const item of items)
    if (item.written && item.entry.amounts.some((amount) => amount < 0))
      item.failure = { error: new StoreError(cause), final: true };
}

/** If a batch has done nothing but add within the stored periods: how high each count may go. */
function ceilingsOf(items: Item[], before: Counter[], after: Counter[]): number[] | undefined {
  const samePeriods = after.every(
    ({ windowKey, resetAt }, index) =>
      before[index]?.windowKey === windowKey && before[index].resetAt === resetAt,
  );
  if (!samePeriods) return undefined;
  const ceilings = before.map(() => Infinity);
  for (const { entry, failure } of items) {
    if (entry.kind === 'check') continue;
    if (entry.kind !== 'charge' || entry.short.length || failure) return undefined;
    for (const { id, additive, maxCount } of entry.limits) {
      const index = before.findIndex((counter) => counter.id === id);
      if (index < 0 || !additive) return undefined;
      ceilings[index] = Math.min(ceilings[index]!, maxCount);
    }
  }
  // A count that no item has touched has nothing added.
  return ceilings.map((ceiling) => (ceiling === Infinity ? 0 : ceiling));
}
