import type { Job } from './job.js';

/** Has groups take turns: a group's call goes in the round after its last, and a group with none waiting joins the present one. */
export class Rounds {
  readonly #groups = new Map<string, { last: number; waiting: number }>();
  #present = 0;

  /** Gives a job that is about to wait its round, unless it has one from an earlier spell. `first` is the first of its lane. */
  join(job: Job, first: Job | undefined): void {
    // A lane that is held lags behind the others.
    const present = first?.priority === job.priority ? Math.min(this.#present, first.round) : this.#present;
    const group = this.#groups.get(job.group) ?? { last: present - 1, waiting: 0 };
    this.#groups.set(job.group, group);
    group.waiting++;
    // One that was refused has had its turn already.
    if (job.round < 0)
      job.round = job.refused
        ? Math.min(present, first?.round ?? present)
        : Math.max(group.last + 1, present);
    group.last = Math.max(group.last, job.round);
  }

  leave(job: Job, served: boolean): void {
    if (served) this.#present = job.round;
    if (!--this.#groups.get(job.group)!.waiting) this.#groups.delete(job.group);
  }
}
