import { holdFor, pending, type Hold } from '../pacing/hold.js';
import type { Job } from './job.js';
import type { Key } from './keys.js';

/** A quota resets by the wall clock, which can jump while a timer sleeps. */
const RECHECK_MS = 600_000;

interface Wait {
  /** Epoch milliseconds. */
  resetAt: number;
  /** The job that has gone to be charged, and the keys of those that wait to hear how it fares. */
  trying?: Job;
  keys: Set<Key>;
}

/** The call quotas that jobs wait for. After a reset they try one at a time, since it may have freed only one unit. */
export class QuotaWaits {
  readonly #waits = new Map<string | undefined, Wait>();

  close(job: Job, resetAt: number): void {
    job.awaitsQuota = true;
    const wait = this.#of(job) ?? { resetAt, keys: new Set() };
    wait.resetAt = resetAt;
    this.#waits.set(job.quotaKey, wait);
  }

  reopen(): void {
    for (const wait of this.#waits.values()) wait.resetAt = 0;
  }

  hold(job: Job): Hold | undefined {
    const wait = this.#of(job);
    if (!wait) return undefined;
    const delayMs = wait.resetAt - Date.now();
    if (delayMs > 0) return { ...holdFor('quota', delayMs), recheckMs: Math.min(delayMs, RECHECK_MS) };
    if (!wait.trying) return undefined;
    wait.keys.add(job.key);
    return pending();
  }

  begin(job: Job): void {
    const wait = this.#of(job);
    if (wait) wait.trying = job;
  }

  /** Ends the job's try, if it has one, and wakes the keys that were waiting on it. */
  end(job: Job, wake: (key: Key) => void): void {
    const wait = this.#of(job);
    if (wait?.trying !== job) return;
    const { keys } = wait;
    wait.trying = undefined;
    wait.keys = new Set();
    for (const key of keys) wake(key);
  }

  #of(job: Job): Wait | undefined {
    return job.awaitsQuota ? this.#waits.get(job.quotaKey) : undefined;
  }
}
