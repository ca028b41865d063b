import type { Store, StoreChange, StoreRecord } from './store.js';

/** Keeps counts for the life of the process. Limiters that are given the same one share their counts and budgets. */
export class MemoryStore implements Store {
  readonly #records = new Map<string, StoreRecord & { expiresAt: number }>();
  /** Set once, so that a step of the system clock moves no deadline. */
  readonly #epoch = Date.now() - performance.now();
  #sweepAtSize = 1000;

  update(key: string, change: StoreChange): void {
    const now = this.#epoch + performance.now();
    const record = this.#records.get(key);
    const write = change(record && { text: record.text, counts: record.counts }, now);
    if (!write) return;
    this.#records.set(key, { text: write.text, counts: write.counts, expiresAt: now + write.ttlMs });

    if (this.#records.size < this.#sweepAtSize) return;
    for (const [key, { expiresAt }] of this.#records) if (expiresAt <= now) this.#records.delete(key);
    this.#sweepAtSize = 1000 + 2 * this.#records.size;
  }
}
