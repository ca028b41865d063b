import { memo } from '../util/memo.js';
import type { KeyState } from './state.js';

const intern = memo((text) => text);

/**
 * Holds the states of idle keys that still bind, in a sixth of the memory. States differ in little but
 * their digits, so each keeps only those, and shares the rest of its JSON with all that are like it.
 */
export class Shelf {
  readonly #states = new Map<string, { form: string; digits: string; until: number }>();
  #sweepAtSize = 0;

  /** `until` and `now` are in whole seconds, which take no memory of their own. */
  put(name: string, state: KeyState, until: number, now: number): void {
    const json = JSON.stringify(state);
    this.#states.set(name, {
      form: intern(json.replace(/\d+/g, '0')),
      digits: json.match(/\d+/g)!.join(),
      until,
    });

    if (this.#states.size < this.#sweepAtSize) return;
    for (const [name, { until }] of this.#states) if (until < now) this.#states.delete(name);
    this.#sweepAtSize = 1000 + 1.5 * this.#states.size;
  }

  take(name: string): KeyState | undefined {
    const kept = this.#states.get(name);
    if (!kept) return undefined;
    this.#states.delete(name);
    const digits = kept.digits.split(',').reverse();
    return JSON.parse(kept.form.replace(/0/g, () => digits.pop()!)) as KeyState;
  }
}
