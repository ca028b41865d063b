import { enter, type Counter, type Entry } from '../quota/ledger.js';

/** The counters of one quota key. */
export interface Account {
  /** Carries out an entry and returns it: at once, unless a store has to answer first. */
  submit(entry: Entry, timeoutMs: number): Entry | Promise<Entry>;
}

/** An account that is known to us alone. */
export class LocalAccount implements Account {
  readonly #counters: Counter[] = [];

  submit(entry: Entry): Entry {
    enter(this.#counters, entry, Date.now());
    return entry;
  }
}
