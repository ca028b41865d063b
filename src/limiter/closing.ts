import { RateLimitExceededError } from '../model/errors.js';

export const closedError = () =>
  new RateLimitExceededError({ reason: 'closed', message: 'The rate limiter has been closed' });

/** Ends every wait when a limiter is closed, and knows what is left to finish. */
export class Closing {
  readonly #waits = new Set<(error: Error) => void>();
  #unfinished = 0;
  #finished?: PromiseWithResolvers<void>;

  get isClosed(): boolean {
    return this.#finished !== undefined;
  }

  throwIfClosed(): void {
    if (this.isClosed) throw closedError();
  }

  /** Settles as `wait` does, or rejects as soon as the limiter is closed. */
  interruptible<T>(wait: T | Promise<T>): Promise<T> {
    return new Promise((resolve, reject) => {
      if (this.isClosed) reject(closedError());
      this.#waits.add(reject);
      void Promise.resolve(wait)
        .then(resolve, reject)
        .then(() => this.#waits.delete(reject));
    });
  }

  /** Notes work that `close` has to wait for. Each needs one `end`. */
  begin(): void {
    this.#unfinished++;
  }

  end(): void {
    if (!--this.#unfinished) this.#finished?.resolve();
  }

  close(): Promise<void> {
    this.#finished ??= Promise.withResolvers();
    for (const reject of this.#waits) reject(closedError());
    this.#waits.clear();
    if (!this.#unfinished) this.#finished.resolve();
    return this.#finished.promise;
  }
}
