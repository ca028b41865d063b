import QuickLRU from 'quick-lru';
import { createState } from '../pacing/state.js';
import { LocalCell, type Cell } from '../sharing/cell.js';
import { withUnnamedLimits } from '../sharing/pacing-format-1.js';
import { StoredCell, type Sharing } from '../sharing/stored-cell.js';

export const hostGate = (host: string) => `host ${host}`;

/** Where the limiter's own declared limits are counted. */
export class LimiterCells {
  whole: Cell = new LocalCell(createState());
  /** A limiter with a store and no name shares its limits by each call's host, and keeps the whole of them by itself. */
  #byHost?: QuickLRU<string, Cell>;
  #isNamed = false;

  /** `onChange` hears of a store's news, with the gate that it concerns. */
  constructor(
    private readonly sharing: Sharing | undefined,
    private readonly onChange: (gate: string) => void,
  ) {
    if (sharing) this.#byHost = new QuickLRU({ maxSize: 1000 });
  }

  /** Says which limiters of a fleet share the limits. Only the first instance does so, and only before any call. */
  name(name: string | undefined): void {
    const isFirst = !this.#isNamed && !this.#byHost?.size;
    this.#isNamed = true;
    if (!this.sharing || !isFirst || name === undefined) return;
    this.#byHost = undefined;
    this.whole = new StoredCell(`limits:${name}`, this.sharing, () => this.onChange(''));
  }

  all(): Cell[] {
    return [this.whole, ...(this.#byHost?.values() ?? [])];
  }

  ofHost(host: string): Cell | undefined {
    if (this.#byHost && !this.#byHost.has(host)) {
      const sharing = { ...this.sharing!, store: withUnnamedLimits(this.sharing!.store) };
      this.#byHost.set(host, new StoredCell(`limits:${host}`, sharing, () => this.onChange(hostGate(host))));
    }
    return this.#byHost?.get(host);
  }
}
