import QuickLRU from 'quick-lru';
import type { Entry } from '../quota/ledger.js';

interface Tally {
  /** The calls that are charged and not yet corrected, and how many of them the quota would bear at the last true cost. */
  open: number;
  room: number;
  waiting: (() => void)[];
}

/** Where calls cost more than they reserve, keeps a quota's last part from being promised to more of them than it can pay for. */
export class Overruns {
  readonly #tallies = new QuickLRU<string, Tally>({ maxSize: 5000 });

  /** If one of the quotas has no room for another call, a promise that resolves when one ends. */
  crowded(quotaKeys: string[]): Promise<void> | undefined {
    const full = quotaKeys
      .map((quotaKey) => this.#tallies.get(quotaKey))
      .find((tally) => tally && tally.open >= tally.room);
    return full && new Promise((resolve) => full.waiting.push(resolve));
  }

  /** Counts a call in. What it returns counts it out, given its entries before and after their correction. */
  open(quotaKeys: string[]): (made?: Entry[], corrected?: Entry[]) => void {
    const tallies = new Map(
      quotaKeys.map((key) => [key, this.#tallies.get(key) ?? { open: 0, room: Infinity, waiting: [] }]),
    );
    for (const [quotaKey, tally] of tallies) {
      this.#tallies.set(quotaKey, tally);
      tally.open++;
    }
    return (made = [], corrected = []) => {
      for (const tally of tallies.values()) tally.open--;
      corrected.forEach((entry, index) => {
        const tally = tallies.get(entry.quotaKey)!;
        tally.room = roomOf(made[index]!, entry, tally.open);
      });
      for (const { waiting } of tallies.values()) for (const resolve of waiting.splice(0)) resolve();
    };
  }
}

/** As many calls as would go one after another, if each cost what this one did. */
function roomOf({ amounts: reserved }: Entry, { limits, amounts, counters }: Entry, open: number): number {
  const rooms = limits.map(({ maxCount }, index) => {
    const left = maxCount - counters[index]!.count + (open - 1) * reserved[index]!;
    return amounts[index]! > reserved[index]! ? Math.floor(left / amounts[index]!) + 1 : Infinity;
  });
  return Math.max(1, Math.min(...rooms));
}
