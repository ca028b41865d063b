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

interface Gate<T> extends Omit<Wait, 'hold'> {
  sleepers: Ranked<T, Rank>;
  alarm: Alarm;
}

/**
 * Where held lanes sleep, each at the gate of the thing that it waits on. A gate wakes its first sleeper
 * alone, and the next only once that one has moved on, so a change costs the same however many sleep.
 */
export class Gates<T> {
  readonly #gates = new Map<string, Gate<T>>();
  readonly #gateOf = new Map<T, Gate<T>>();
  /** How many gates wait on each cell. */
  readonly #watched = new Map<Cell, number>();

  /** `rouse` is to list a sleeper for another look, and `ring` is called when a gate's time has come. */
  constructor(
    private readonly rouse: (sleeper: T) => void,
    private readonly ring: (gate: string) => void,
  ) {}

  sleep(sleeper: T, rank: Rank, { hold, gate: name, cell, wakesAll }: Wait): void {
    if (this.#gateOf.get(sleeper)?.gate !== name) this.leave(sleeper);
    let gate = this.#gates.get(name);
    if (!gate) {
      const alarm = new Alarm(() => this.ring(name));
      gate = { gate: name, cell, wakesAll, alarm, sleepers: new Ranked(byRank) };
      this.#gates.set(name, gate);
      if (cell) this.#watched.set(cell, (this.#watched.get(cell) ?? 0) + 1);
    }
    gate.sleepers.set(sleeper, rank);
    gate.alarm.set(lookAgainMs(hold.recheckMs));
    gate.cell?.watch?.(hold);
    this.#gateOf.set(sleeper, gate);
  }

  /** Notes that a sleeper's first call has gone. It stays until it is empty or held elsewhere. */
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
    if (!gate.sleepers.size) this.#close(gate);
    else if (!gate.wakesAll) this.wake(gate.gate);
  }

  wake(name: string): void {
    const gate = this.#gates.get(name);
    if (gate?.wakesAll) gate.sleepers.items().forEach(this.rouse);
    else if (gate) this.rouse(gate.sleepers.first()!.item);
  }

  #close({ gate, alarm, cell }: Gate<T>): void {
    alarm.clear();
    this.#gates.delete(gate);
    if (!cell) return;
    const others = this.#watched.get(cell)! - 1;
    if (others) this.#watched.set(cell, others);
    else this.#watched.delete(cell);
    if (!others) cell.watch?.(undefined);
  }
}
