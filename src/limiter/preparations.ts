// A `beforeSend` may make a request of its own, say for a token, and that request may need the very permit that
// the hook's call holds. Nothing marks such a request, so any that arrives during a hook and then waits is lent the permit.
import type { Job } from '../scheduling/job.js';
import type { Permit } from '../scheduling/permit.js';
import type { Scheduler } from '../scheduling/scheduler.js';
import { Alarm } from '../util/alarm.js';

/** A hook that ends sooner than this was not waiting for the request. */
const PATIENCE_MS = 200;

interface Holder {
  job: Job;
  permit?: Permit;
}

export class Preparations {
  /** The requests that are inside a hook. */
  readonly #running = new Set<Holder>();
  readonly #scheduler: Scheduler;

  constructor(scheduler: Scheduler) {
    this.#scheduler = scheduler;
  }

  /** Runs a request's hook. Afterwards its permit may be gone. */
  async run(holder: Holder, name: string, hook: () => unknown): Promise<void> {
    this.#running.add(holder);
    try {
      await holder.job.key.waitOn(name, hook());
    } finally {
      this.#running.delete(holder);
    }
  }

  /** Watches a job that has just arrived and has to wait. What it returns is to be cleared when the wait ends. */
  watch(job: Job): Alarm | undefined {
    if (!this.#running.size) return undefined;
    const suspects = [...this.#running];
    return new Alarm(() => suspects.some((holder) => this.#running.has(holder)) && this.#lend(job)).set(
      PATIENCE_MS,
    );
  }

  #lend(job: Job): void {
    this.#scheduler.promote(job);
    for (const holder of [...this.#running]) {
      const { permit } = holder;
      // It was at the front already, and must not lose its place.
      holder.job.priority = Infinity;
      holder.permit = undefined;
      if (permit) void this.#scheduler.giveBack(permit);
    }
  }
}
