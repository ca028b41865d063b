import { ExpiringMap } from '../util/expiring-map.js';
import type { Store, StoreChange, StoreRecord } from './store.js';

/** Keeps counts for the life of the process. Limiters that are given the same one share their counts and budgets. */
export class MemoryStore implements Store {
  readonly #records = new ExpiringMap<StoreRecord & { expiresAt: number }>(
    ({ expiresAt }) => expiresAt <= this.#now(),
  );
  /** Set once, so that a step of the system clock moves no deadline. */
  readonly #epoch = Date.now() - performance.now();

  update(key: string, change: StoreChange): void {
    const now = this.#now();
    const record = this.#records.get(key);
    const write = change(record && { text: record.text, counts: record.counts }, now);
    if (write)
      this.#records.set(key, { text: write.text, counts: write.counts, expiresAt: now + write.ttlMs });
  }

  #now(): number {
    return this.#epoch + performance.now();
  }
}
