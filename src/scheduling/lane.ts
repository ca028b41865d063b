import TinyQueue from 'tinyqueue';

export interface Queued {
  priority: number;
  /** Its place in the order of arrival. */
  order: number;
  /** It has left the queue, but may still be in a heap. */
  gone: boolean;
}

export const byRank = (a: Queued, b: Queued) =>
  a.priority === b.priority ? a.order - b.order : a.priority > b.priority ? -1 : 1;

/** Calls that wait on the same budgets: higher priority first, then first come. */
export class Lane<T extends Queued> {
  #heap = new TinyQueue<T>([], byRank);
  size = 0;
  /** Those that have not yet heard that they are being throttled. */
  readonly untold = new Set<T>();

  add(item: T): void {
    this.#heap.push(item);
    this.size++;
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
    if (--this.size * 2 + 64 < this.#heap.length) this.#heap = new TinyQueue(this.all(), byRank);
  }
}
