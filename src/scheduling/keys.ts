import { createState } from '../pacing/state.js';
import { bindsUntil } from '../pacing/upkeep.js';
import { LocalCell, type Cell } from '../sharing/cell.js';
import { decodePacing, encodePacing } from '../sharing/pacing-format.js';
import { ExpiringMap } from '../util/expiring-map.js';
import { Key } from './key.js';

/** Idle keys are kept at hand for a while to spare a probe, but not more than this many. */
const MAX_IDLE_KEYS = 2000;
const MAX_IDLE_MS = 600_000;

/** The state map of one limiter. Idle keys are dropped as it grows, but what still binds is never forgotten. */
export class Keys {
  readonly #keys = new ExpiringMap<Key>((key) => this.#retire(key));
  /** What binds of the keys that were dropped, as the text of a record, which takes far less memory. */
  readonly #shelf = new ExpiringMap<{ text: string; until: number }>(
    ({ until }) => until < performance.now(),
  );
  readonly #storedCell?: (name: string) => Cell;

  constructor(storedCell: ((name: string) => Cell) | undefined) {
    this.#storedCell = storedCell;
  }

  find(name: string): Key | undefined {
    const key = this.#keys.get(name);
    const shelved = key ? undefined : this.#shelf.get(name);
    if (!shelved) return key;
    this.#shelf.delete(name);
    const { state, now } = decodePacing(shelved.text, Date.now());
    return this.#add(name, new LocalCell(state, now));
  }

  /** The keys at hand. */
  all(): Key[] {
    return [...this.#keys.values()];
  }

  use(name: string): Key {
    const key = this.find(name) ?? this.#add(name, this.#storedCell?.(name) ?? new LocalCell(createState()));
    key.usedAt = performance.now();
    return key;
  }

  #add(name: string, cell: Cell): Key {
    const key = new Key(name, cell);
    this.#keys.set(name, key);
    return key;
  }

  #retire({ name, active, usedAt, cell }: Key): boolean {
    const now = performance.now();
    if (active || (this.#keys.size <= MAX_IDLE_KEYS && now - usedAt < MAX_IDLE_MS)) return false;
    const time = cell.time(now);
    const bindsMs = bindsUntil(cell.state, time) - time;
    if (bindsMs > 0 && !this.#storedCell)
      this.#shelf.set(name, {
        text: encodePacing(cell.state, time, time - Date.now(), false),
        until: now + bindsMs,
      });
    return true;
  }
}
