import { StoreError } from '../model/errors.js';
import { Batcher } from './batcher.js';
import { decode, encode } from './format.js';
import type { Store, StoreRecord, StoreWrite } from '../stores/store.js';
import type { Account } from './account.js';
import { enter, type Counter, type Entry } from '../quota/ledger.js';

const DAY_MS = 86_400_000;

/** A counter less its count, which a record keeps apart. */
type Window = Omit<Counter, 'count'>;

interface Job {
  entry: Entry;
  now?: number;
  failure?: { error: unknown };
}

function resultOf({ entry, failure }: Job): Entry {
  if (failure) throw failure.error;
  return entry;
}

/** An account whose counters are a record in a store. */
export class StoredAccount implements Account {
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

  submit(entry: Entry, timeoutMs: number): Entry | Promise<Entry> {
    const job: Job = { entry, now: undefined, failure: undefined };
    const sent = this.#batcher.submit(job, timeoutMs);
    return sent ? sent.then(() => resultOf(job)) : resultOf(job);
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
    let changed = false;
    for (const job of jobs) {
      job.failure = undefined;
      try {
        if (enter(counters, job.entry, now)) changed = true;
      } catch (error) {
        // A user's strategy has failed, which is no fault of the store's or of the other jobs.
        job.failure = { error };
      }
    }
    this.#draft = record;
    if (!changed) return undefined;

    const counts: number[] = [];
    let keepUntil = now;
    for (const { count, resetAt, data } of counters) {
      counts.push(count);
      // A strategy's own data may reach far past its next reset.
      keepUntil = Math.max(keepUntil, (resetAt ?? Infinity) + (data === undefined ? 0 : 366 * DAY_MS));
    }
    const ceilings = missing ? undefined : ceilingsOf(jobs, windows, counters);
    const text = ceilings
      ? record!.text
      : encode({ counters: counters.map((counter) => ({ ...counter, count: undefined })) });
    const write = { text, counts, ttlMs: keepUntil - now + DAY_MS, ceilings };
    return (this.#draft = write);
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

/** If a batch has done nothing but add within the stored periods: how high each count may go. */
function ceilingsOf(jobs: Job[], windows: Window[], counters: Counter[]): number[] | undefined {
  const ceilings: number[] = [];
  for (const { entry, failure } of jobs) {
    if (entry.kind === 'check') continue;
    if (entry.kind !== 'charge' || entry.short.length || failure) return undefined;
    for (const { id, additive, maxCount } of entry.limits) {
      const index = windows.findIndex((window) => window.id === id);
      if (index < 0 || !additive) return undefined;
      const before = windows[index]!;
      const after = counters[index]!;
      if (before.windowKey !== after.windowKey || before.resetAt !== after.resetAt) return undefined;
      ceilings[index] = Math.min(ceilings[index] ?? maxCount, maxCount);
    }
  }
  // A count that no job has touched keeps its place, and has nothing added.
  for (let index = 0; index < windows.length; index++) ceilings[index] ??= 0;
  return ceilings;
}
