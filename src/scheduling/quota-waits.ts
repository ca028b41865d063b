import { holdFor, pending, type Hold } from '../pacing/hold.js';
import { ExpiringMap } from '../util/expiring-map.js';
import type { Job } from './job.js';
import type { Key } from './key.js';

/** A wait is forgotten this long after its reset. */
const KEEP_MS = 600_000;

interface Wait {
  /** Epoch milliseconds. */
  resetAt: number;
  /** The job that has gone to be charged, and the keys of those that wait to hear how it fares. */
  trying?: Job;
  keys: Set<Key>;
}

/** The call quotas that jobs wait for. After a reset they try one at a time, since it may have freed only one unit. */
export class QuotaWaits {
  readonly #waits = new ExpiringMap<Wait>(({ resetAt, trying }) => !trying && resetAt < Date.now() - KEEP_MS);
  readonly #wake: (key: Key) => void;

  constructor(wake: (key: Key) => void) {
    this.#wake = wake;
  }

  /** Has the job wait for a quota's reset before anything else. */
  close(job: Job, quotaKey: string, resetAt: number): void {
    if (job.awaitedQuota !== quotaKey) this.end(job);
    job.awaitedQuota = quotaKey;
    const wait = this.#of(job) ?? { resetAt, keys: new Set() };
    wait.resetAt = resetAt;
    this.#waits.set(quotaKey, wait);
  }

  reopen(): void {
    for (const wait of this.#waits.values()) wait.resetAt = 0;
  }

  hold(job: Job): Hold | undefined {
    const wait = this.#of(job);
    if (!wait) return undefined;
    const delayMs = wait.resetAt - Date.now();
    if (delayMs > 0) return holdFor('quota', delayMs);
    if (!wait.trying) return undefined;
    wait.keys.add(job.key);
    return pending();
  }

  begin(job: Job): void {
    const wait = this.#of(job);
    if (wait) wait.trying = job;
  }

  /** Ends the job's try, if it has one, and wakes the keys that were waiting on it. */
  end(job: Job): void {
    const wait = this.#of(job);
    if (wait?.trying !== job) return;
    const { keys } = wait;
    wait.trying = undefined;
    wait.keys = new Set();
    for (const key of keys) this.#wake(key);
  }

  #of(job: Job): Wait | undefined {
    return job.awaitedQuota === undefined ? undefined : this.#waits.get(job.awaitedQuota);
  }
}
