/** A call or a task. */
export interface Waiter {
  order: number;
  facts: { priority: number; group: string };
  isUrgent?: boolean;
  refused?: unknown;
}

/** A call's place: higher priority first, then the groups in turn, then first come. */
export interface Rank {
  priority: number;
  /** Each group has one call in each round. */
  round: number;
  order: number;
}

export function byRank(a: Rank, b: Rank): number {
  if (a.priority !== b.priority) return a.priority > b.priority ? -1 : 1;
  return a.round - b.round || a.order - b.order;
}

const groupOf = ({ facts }: Waiter) => `${facts.priority} ${facts.group}`;

/** Has groups take turns: a group's call goes in the round after its last, and a group with none waiting joins the present one. */
export class Rounds {
  readonly #groups = new Map<string, { last: number; waiting: number }>();
  /** A call keeps its round if it has to wait again. */
  readonly #rounds = new WeakMap<Waiter, number>();
  #present = 0;

  /** Ranks a call that is about to wait. `first` is the rank of the first that waits on its route. */
  join(call: Waiter, first: Rank | undefined): Rank {
    const priority = call.isUrgent ? Infinity : call.facts.priority;
    // A lane that is held lags behind the others.
    const present = first?.priority === priority ? Math.min(this.#present, first.round) : this.#present;
    const group = this.#groups.get(groupOf(call)) ?? { last: present - 1, waiting: 0 };
    // One that was refused has had its turn already.
    const round = this.#rounds.get(call) ?? (call.refused ? present : Math.max(group.last + 1, present));
    this.#groups.set(groupOf(call), { last: Math.max(group.last, round), waiting: group.waiting + 1 });
    this.#rounds.set(call, round);
    return { priority, round, order: call.order };
  }

  leave(call: Waiter, served: boolean): void {
    if (served) this.#present = this.#rounds.get(call)!;
    if (!--this.#groups.get(groupOf(call))!.waiting) this.#groups.delete(groupOf(call));
  }
}
