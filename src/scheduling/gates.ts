import { lookAgainMs, type Hold } from '../pacing/hold.js';
import type { Cell } from '../sharing/cell.js';
import { Alarm } from '../util/alarm.js';
import { Ranked } from '../util/ranked.js';
import { byRank, type Rank } from './rounds.js';

/** A hold, with where to sleep through it. */
export interface Wait {
  hold: Hold;
  gate: string;
  /** The cell that holds it, which may have to watch a store for the other workers' news. */
  cell?: Cell;
  /** What holds one sleeper at this gate may not hold the next, so all are woken together. There must be few. */
  wakesAll?: boolean;
}

type Gate<T> = Omit<Wait, 'hold'> & { sleepers: Ranked<T, Rank> };

/** A wall clock that has moved this far from the timers' shows that the machine has slept. */
const LEAP_MS = 5000;
const wallOffset = () => Date.now() - performance.now();

/**
 * Where held lanes sleep, each at the gate of the thing that it waits on. A gate wakes its first sleeper
 * alone, and the next only once that one has moved on, so a change costs the same however many sleep.
 */
export class Gates<T> {
  readonly #gates = new Map<string, Gate<T>>();
  readonly #gateOf = new Map<T, Gate<T>>();
  /** How many gates wait on each cell. */
  readonly #watched = new Map<Cell, number>();
  /** When each gate is to be woken, if nothing wakes it first. */
  readonly #due = new Ranked<string, number>((a, b) => a - b);
  readonly #alarm = new Alarm(() => this.#ring());
  #wallOffset = wallOffset();

  /** `rouse` is to list a sleeper for another look, and `look` to look at those that the alarm has roused. */
  constructor(
    private readonly rouse: (sleeper: T) => void,
    private readonly look: () => void,
  ) {}

  sleep(sleeper: T, rank: Rank, { hold, gate: name, cell, wakesAll }: Wait, now: number): void {
    if (this.#gateOf.get(sleeper)?.gate !== name) this.leave(sleeper);
    let gate = this.#gates.get(name);
    if (!gate) {
      this.#gates.set(name, (gate = { gate: name, cell, wakesAll, sleepers: new Ranked(byRank) }));
      this.#watch(cell, 1);
    }
    gate.sleepers.set(sleeper, rank);
    gate.cell?.watch?.(hold);
    this.#gateOf.set(sleeper, gate);
    this.#due.set(name, Math.min(now + hold.recheckMs, this.#due.rankOf(name) ?? Number.MAX_VALUE));
    this.#alarm.set(lookAgainMs(hold.recheckMs));
  }

  /** Notes that a sleeper's first call has changed. It stays until it is empty or held elsewhere. */
  advance(sleeper: T, rank: Rank): void {
    const gate = this.#gateOf.get(sleeper);
    gate?.sleepers.set(sleeper, rank);
    if (gate && !gate.wakesAll) this.wake(gate.gate);
  }

  leave(sleeper: T): void {
    const gate = this.#gateOf.get(sleeper);
    if (!gate) return;
    this.#gateOf.delete(sleeper);
    gate.sleepers.delete(sleeper);
    if (gate.sleepers.size) return gate.wakesAll ? undefined : this.wake(gate.gate);
    this.#gates.delete(gate.gate);
    this.#due.delete(gate.gate);
    this.#watch(gate.cell, -1);
    if (!this.#gates.size) this.#alarm.clear();
  }

  wake(name: string): void {
    const gate = this.#gates.get(name);
    if (gate?.wakesAll) gate.sleepers.items().forEach(this.rouse);
    else if (gate) this.rouse(gate.sleepers.first()!.item);
  }

  #ring(): void {
    const now = performance.now();
    const hasSlept = Math.abs(wallOffset() - this.#wallOffset) > LEAP_MS;
    this.#wallOffset = wallOffset();
    let next;
    while ((next = this.#due.first()) && (next.rank <= now || hasSlept)) {
      this.#due.delete(next.item);
      this.wake(next.item);
    }
    if (next) this.#alarm.set(lookAgainMs(next.rank - now));
    this.look();
  }

  #watch(cell: Cell | undefined, change: number): void {
    if (!cell) return;
    const count = (this.#watched.get(cell) ?? 0) + change;
    if (count) this.#watched.set(cell, count);
    else this.#watched.delete(cell);
    if (!count) cell.watch?.(undefined);
  }
}
