import TinyQueue from 'tinyqueue';

interface Entry<T, Rank> {
  item: T;
  rank: Rank;
}

/** A set whose first item, by rank, is at hand. */
export class Ranked<T, Rank> {
  readonly #entries = new Map<T, Entry<T, Rank>>();
  /** A heap cannot remove from its middle, so it keeps old entries until they are first, or the majority. */
  #heap: TinyQueue<Entry<T, Rank>>;
  readonly #compare: (a: Entry<T, Rank>, b: Entry<T, Rank>) => number;

  constructor(compare: (a: Rank, b: Rank) => number) {
    this.#compare = (a, b) => compare(a.rank, b.rank);
    this.#heap = new TinyQueue([], this.#compare);
  }

  get size(): number {
    return this.#entries.size;
  }

  rankOf(item: T): Rank | undefined {
    return this.#entries.get(item)?.rank;
  }

  /** Adds an item, or gives it a new rank. */
  set(item: T, rank: Rank): void {
    if (this.rankOf(item) === rank) return;
    const entry = { item, rank };
    this.#entries.set(item, entry);
    this.#heap.push(entry);
    this.#compact();
  }

  delete(item: T): void {
    this.#entries.delete(item);
    this.#compact();
  }

  first(): Entry<T, Rank> | undefined {
    let entry;
    while ((entry = this.#heap.peek()) && this.#entries.get(entry.item) !== entry) this.#heap.pop();
    return entry;
  }

  /** In the order in which they were added. */
  items(): T[] {
    return [...this.#entries.keys()];
  }

  #compact(): void {
    if (this.#heap.length > 2 * this.size + 16)
      this.#heap = new TinyQueue([...this.#entries.values()], this.#compare);
  }
}
