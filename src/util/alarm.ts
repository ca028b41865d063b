/** `setTimeout` fires at once past 2³¹−1 ms, so a long sleep is taken in steps. */
const STEP_MS = 3_600_000;

/** A timer of any length. It keeps the process alive while it is set. */
export class Alarm {
  #timer?: ReturnType<typeof setTimeout>;
  #due = Infinity;
  readonly #ring: () => void;
  readonly #stepMs: number;

  /** However long the event loop is blocked, that counts as one step at most. */
  constructor(ring: () => void, stepMs = STEP_MS) {
    this.#ring = ring;
    this.#stepMs = stepMs;
  }

  /** Rings in `ms`, unless it is already set to ring sooner. */
  set(ms: number): this {
    const due = performance.now() + ms;
    if (this.#timer && this.#due <= due + 0.5) return this;
    this.clear();
    this.#due = due;
    this.#timer = setTimeout(
      () => {
        this.#timer = undefined;
        if (ms > this.#stepMs) this.set(ms - this.#stepMs);
        else this.#ring();
      },
      Math.min(Math.ceil(ms), this.#stepMs),
    );
    return this;
  }

  /** Lets the process exit while the present timer is set, where timers can. */
  unref(): this {
    (this.#timer as { unref?(): void } | undefined)?.unref?.();
    return this;
  }

  clear(): void {
    if (this.#timer) clearTimeout(this.#timer);
    this.#timer = undefined;
  }
}

export const sleep = (ms: number) => new Promise<void>((resolve) => new Alarm(resolve).set(ms));
