import TinyQueue from 'tinyqueue';
import type { Hold } from '../pacing/hold.js';
import type { Job, Rank } from './job.js';

interface Queued extends Rank {
  /** It has left the queue, but may still be in a heap. */
  gone: boolean;
  job: Job;
}

export const byRank = (a: Rank, b: Rank) =>
  a.priority === b.priority ? a.round - b.round || a.order - b.order : a.priority > b.priority ? -1 : 1;

/** Calls that wait on the same limits, by rank. */
export class Lane<T extends Queued> {
  #heap = new TinyQueue<T>([], byRank);
  size = 0;
  /** Those that have not yet heard that they are being throttled. */
  readonly untold = new Set<T>();
  /** What its key last held it for, and when. */
  held?: { hold: Hold; at: number };
  /** Whether its calls are a backlog, as they are from when one of them is until the lane is empty. */
  ramped = false;
  /** How many of them were never refused, and when the newest of those arrived. */
  untried = 0;
  newestAt = -Infinity;

  add(item: T): void {
    this.#heap.push(item);
    this.size++;
    this.ramped ||= item.job.ramped;
    if (item.job.refused) return;
    this.untried++;
    this.newestAt = Math.max(this.newestAt, item.job.arrivedAt);
  }

  first(): T | undefined {
    while (this.#heap.peek()?.gone) this.#heap.pop();
    return this.#heap.peek();
  }

  all(): T[] {
    return this.#heap.data.filter(({ gone }) => !gone);
  }

  /** A heap cannot remove from its middle, so items are marked, and cleared out once they are the majority. */
  remove(item: T): void {
    item.gone = true;
    this.untold.delete(item);
    if (!item.job.refused) this.untried--;
    if (--this.size * 2 + 64 < this.#heap.length) this.sort();
  }

  sort(): void {
    this.#heap = new TinyQueue(this.all(), byRank);
  }
}
