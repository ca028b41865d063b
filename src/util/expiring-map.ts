const MIN_SWEEP_SIZE = 100;

/** A map that drops its expired entries as it grows. It needs no timer, and costs a constant for each `set`. */
export class ExpiringMap<T> extends Map<string, T> {
  readonly #isExpired: (value: T, key: string) => boolean;
  #sweepAtSize = MIN_SWEEP_SIZE;

  /** `isExpired` is asked about the oldest entries first, and never about the one being set. */
  constructor(isExpired: (value: T, key: string) => boolean) {
    super();
    this.#isExpired = isExpired;
  }

  override set(key: string, value: T): this {
    if (this.size >= this.#sweepAtSize) {
      for (const [key, value] of this) if (this.#isExpired(value, key)) this.delete(key);
      this.#sweepAtSize = MIN_SWEEP_SIZE + 1.5 * this.size;
    }
    return super.set(key, value);
  }
}
