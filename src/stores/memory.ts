import { ExpiringMap } from '../util/expiring-map.js';
import type { Store, StoreChange, StoreRecord } from './store.js';

/** Keeps counts for the life of the process. Limiters that are given the same one share their counts and budgets. */
export class MemoryStore implements Store {
  readonly #records = new ExpiringMap<StoreRecord & { expiresAt: number }>(
    ({ expiresAt }) => expiresAt <= this.#now(),
  );
  /** A clock that is set back moves no deadline. One that leaps ahead, as after the machine has slept, does. */
  #epoch = -Infinity;

  update(key: string, change: StoreChange): void {
    const now = this.#now();
    const record = this.#records.get(key);
    const write = change(record && { text: record.text, counts: record.counts }, now);
    if (write)
      this.#records.set(key, { text: write.text, counts: write.counts, expiresAt: now + write.ttlMs });
  }

  #now(): number {
    this.#epoch = Math.max(this.#epoch, Date.now() - performance.now());
    return this.#epoch + performance.now();
  }
}
