import { SMALL_BURST } from '../pacing/hold.js';
import type { Key } from './key.js';

/** Counts the calls that are made at once, which is with no turn of the event loop's timers between them. */
export class Bursts {
  readonly #sizes = new Map<Key, number>();

  /** Counts a call, and says whether it makes its key's burst a backlog. */
  add(key: Key): boolean {
    if (!this.#sizes.size) setTimeout(() => this.#sizes.clear());
    const size = (this.#sizes.get(key) ?? 0) + 1;
    this.#sizes.set(key, size);
    return size > SMALL_BURST;
  }
}
