import { StoreError } from '../model/errors.js';
import { Alarm } from '../util/alarm.js';
import type { Store, StoreRecord, StoreWrite } from '../stores/store.js';

export interface BatchHandler<Job> {
  /** Decides the write for a batch, and leaves each job's result on the job. It may run again. */
  change(jobs: Job[], record: StoreRecord | undefined, now: number): StoreWrite | undefined;
  /** Called once for each batch, before the next begins. */
  done(jobs: Job[], error?: StoreError): void;
}

interface Batch<Job> {
  jobs: Job[];
  /** It has succeeded or failed, and may not reach the store any more. */
  over: boolean;
  done?: Promise<void> | void;
}

/** Sends the jobs for one record to the store together, with one call in flight. */
export class Batcher<Job> {
  readonly #store: Store;
  readonly #key: string;
  readonly #handler: BatchHandler<Job>;
  /** The batch that jobs can still join, which it is until the store first asks for its change. */
  #open?: Batch<Job>;
  #last?: Batch<Job>;

  constructor(store: Store, key: string, handler: BatchHandler<Job>) {
    this.#store = store;
    this.#key = key;
    this.#handler = handler;
  }

  /**
   * Returns a promise unless the store has answered already. It never rejects: the handler hears of
   * a failure, at the latest when the batch's first job has waited `timeoutMs`.
   */
  submit(job: Job, timeoutMs: number): Promise<void> | void {
    if (this.#open) {
      this.#open.jobs.push(job);
      return this.#open.done;
    }
    const before = this.#last?.done;
    const batch: Batch<Job> = (this.#open = this.#last = { jobs: [job], over: false, done: undefined });
    const send = () =>
      this.#store.update(this.#key, (record, now) => this.#change(batch, record, now), timeoutMs);

    let sent: Promise<void> | void;
    try {
      sent = before ? before.then(send) : send();
    } catch (cause) {
      return this.#finish(batch, new StoreError(cause));
    }
    if (!sent) return this.#finish(batch);
    return (batch.done = new Promise((resolve) => {
      const end = (error?: StoreError) => {
        alarm.clear();
        if (!batch.over) resolve(this.#finish(batch, error));
      };
      // In steps, so that a blocked event loop is not taken for a dead store.
      const alarm = new Alarm(() => end(new StoreError(late())), timeoutMs / 4).set(timeoutMs);
      sent.then(
        () => end(),
        (cause) => end(new StoreError(cause)),
      );
    }));
  }

  #change(batch: Batch<Job>, record: StoreRecord | undefined, now: number): StoreWrite | undefined {
    if (batch.over) throw late();
    if (this.#open === batch) this.#open = undefined;
    return this.#handler.change(batch.jobs, record, now);
  }

  #finish(batch: Batch<Job>, error?: StoreError): void {
    batch.over = true;
    if (this.#open === batch) this.#open = undefined;
    if (this.#last === batch) this.#last = undefined;
    this.#handler.done(batch.jobs, error);
  }
}

const late = () => new Error('no answer within storeTimeoutMs');
