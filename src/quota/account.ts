import { StoreError } from '../errors.js';
import { Batcher } from '../stores/batcher.js';
import { decode, encode } from '../stores/format.js';
import type { Store, StoreRecord, StoreWrite } from '../stores/store.js';
import { enter, type Counter, type Entry } from './ledger.js';
import { additive } from './strategies.js';

const DAY_MS = 86_400_000;

/** A counter less its count, which a record keeps apart. */
type Window = Omit<Counter, 'count'>;

interface Job {
  entry: Entry;
  charged: Counter[];
  now?: number;
  failure?: { error: unknown };
}

/** The counters of one quota key, in their record in the store. */
export class Account {
  readonly #batcher: Batcher<Job>;
  /** The last text read, with its meaning. It changes once a period, so most charges parse nothing. */
  #parsed: { text?: string; windows: Window[] } = { windows: [] };
  /** The record as of the last batch, and as of the batch in hand. */
  #last?: StoreRecord;
  #draft?: StoreRecord;

  constructor(store: Store, quotaKey: string) {
    this.#batcher = new Batcher(store, `quota:${quotaKey}`, {
      // A store that has lost the record gets ours, so that a restart does not hand the quota out again.
      change: (jobs, record) => this.#change(jobs, record ?? this.#last, !record),
      done: (jobs, error) => this.#done(jobs, error),
    });
  }

  /** Carries out an entry and returns it: at once if the store answers at once. */
  submit(entry: Entry, timeoutMs: number): Entry | Promise<Entry> {
    const job: Job = { entry, charged: entry.counters, now: undefined, failure: undefined };
    const result = () => {
      if (job.failure) throw job.failure.error;
      return entry;
    };
    return (this.#batcher.submit(job, timeoutMs) as Promise<void> | undefined)?.then(result) ?? result();
  }

  #change(jobs: Job[], record: StoreRecord | undefined, missing: boolean): StoreWrite | undefined {
    // One time for all the runs of a batch, or a run that straddles midnight would differ from the write.
    const now = (jobs[0]!.now ??= Date.now());
    const windows = this.#read(record);
    const counters = windows.map(({ id, windowKey, resetAt, data }, index): Counter => ({
      id,
      count: record!.counts[index]!,
      windowKey,
      resetAt,
      data,
    }));
    const ceilings = counters.map(() => Number.MAX_VALUE);
    let changed = false;
    let onlyAdds = !missing;

    for (const job of jobs) {
      const { entry } = job;
      job.failure = undefined;
      try {
        if (enter(counters, entry, job.charged, now)) changed = true;
      } catch (error) {
        // A user's strategy has failed, which is no fault of the store's or of the other jobs.
        job.failure = { error };
      }
      if (entry.kind === 'check') continue;
      onlyAdds &&= entry.kind === 'charge' && !entry.short.length && !job.failure;
      for (const { id, strategy, maxCount } of entry.limits) {
        const index = windows.findIndex((window) => window.id === id);
        onlyAdds &&=
          index >= 0 &&
          additive.has(strategy) &&
          counters[index]!.windowKey === windows[index]!.windowKey &&
          counters[index]!.resetAt === windows[index]!.resetAt;
        if (onlyAdds) ceilings[index] = Math.min(ceilings[index]!, maxCount);
      }
    }

    this.#draft = record;
    if (!changed) return undefined;
    // A strategy's own data may reach far past its next reset.
    const keepUntil = Math.max(
      now,
      ...counters.map(({ resetAt, data }) => (resetAt ?? Infinity) + (data === undefined ? 0 : 366 * DAY_MS)),
    );
    return (this.#draft = {
      text: onlyAdds
        ? record!.text
        : encode({ counters: counters.map((counter) => ({ ...counter, count: undefined })) }),
      counts: counters.map(({ count }) => count),
      ttlMs: keepUntil - now + DAY_MS,
      ceilings: onlyAdds ? ceilings : undefined,
    } as StoreWrite);
  }

  #read(record: StoreRecord | undefined): Window[] {
    if (!record) return [];
    const { text, counts } = record;
    if (text !== this.#parsed.text) {
      const valid = ({ counters }: { counters: Window[] }) =>
        counters.every(({ id, resetAt }) => typeof id === 'string' && typeof (resetAt ?? 0) === 'number');
      this.#parsed = { text, windows: decode(text, valid).counters };
    }
    const { windows } = this.#parsed;
    if (counts.length !== windows.length || !counts.every((count) => Number.isFinite(count) && count >= 0))
      throw new Error('the record is corrupt');
    return windows;
  }

  #done(jobs: Job[], error?: StoreError): void {
    if (!error) this.#last = this.#draft;
    // Each gets an error of its own, since each will carry its own request's config.
    else for (const job of jobs) job.failure = { error: new StoreError(error.cause) };
  }
}
