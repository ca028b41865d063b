import type { AxiosResponse } from 'axios';
import { vendorNamed, type Vendor } from '../headers/vendors.js';
import { refusalError } from '../model/errors.js';
import { SMALL_BURST } from '../pacing/hold.js';
import { RouteNames } from '../pacing/routes.js';
import { createState } from '../pacing/state.js';
import { bindsUntil, forgetServer } from '../pacing/upkeep.js';
import { LocalCell, type Cell } from '../sharing/cell.js';
import { decodePacing, encodePacing } from '../sharing/pacing-format.js';
import { ExpiringMap } from '../util/expiring-map.js';
import type { Call } from './call.js';

/** Idle keys are kept at hand for a while to spare a probe, but not more than this many. */
const MAX_IDLE_KEYS = 2000;
const MAX_IDLE_MS = 600_000;

let keysMade = 0;

/** How many calls have been made on a key with no turn of the event loop's timers between them. */
class Burst {
  #size = 0;

  /** Its timer holds this alone, and so keeps no key alive. */
  add(): number {
    if (!this.#size) setTimeout(() => (this.#size = 0));
    return ++this.#size;
  }
}

/** What the limiter has for one state key. */
export class Key {
  /** Stands for it in the names of gates. */
  readonly id = `key ${keysMade++}`;
  readonly routeNames = new RouteNames();
  /** Its calls between arrival and end. It is kept while there are any. */
  readonly calls = new Set<Call>();
  usedAt = performance.now();
  /** How its vendor tells models or channels apart. The first stands, since a gateway may answer as several vendors. */
  partition?: Vendor['partition'];
  lastRefusal?: { error: Error; at: number };
  /** Counts its resets. A wait from before the last is void. */
  generation = 0;
  readonly #burst = new Burst();

  constructor(
    readonly name: string,
    readonly cell: Cell,
  ) {}

  /** Counts a call that is being made, and says whether it makes a burst into a backlog. */
  countArrival(): boolean {
    this.usedAt = performance.now();
    return this.#burst.add() > SMALL_BURST;
  }

  /** Whether this makes the key's routes narrower. */
  learnPartitions(vendor: string | undefined): boolean {
    if (this.partition) return false;
    this.partition = vendorNamed(vendor)?.partition;
    return this.partition !== undefined;
  }

  reset(): Promise<void> | undefined {
    this.generation++;
    return this.cell.apply(forgetServer, performance.now(), true);
  }

  noteRefusal(response: AxiosResponse): void {
    this.lastRefusal = { error: refusalError(response), at: performance.now() };
  }
}

/** The state map of one limiter. Idle keys are dropped as it grows, but what still binds is never forgotten. */
export class Keys {
  readonly #keys = new ExpiringMap<Key>((key) => this.#retire(key));
  /** What binds of the keys that were dropped, as the text of a record, which takes far less memory. */
  readonly #shelf = new ExpiringMap<{ name: string; text: string; until: number }>(
    ({ until }) => until < performance.now(),
  );

  constructor(private readonly storedCell?: (name: string) => Cell) {}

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

  /** Those, and the ones that were put away. */
  known(): Key[] {
    return [...this.all(), ...[...this.#shelf.values()].flatMap(({ name }) => this.find(name) ?? [])];
  }

  use(name: string): Key {
    return this.find(name) ?? this.#add(name, this.storedCell?.(name) ?? new LocalCell(createState()));
  }

  #add(name: string, cell: Cell): Key {
    const key = new Key(name, cell);
    this.#keys.set(name, key);
    return key;
  }

  #retire({ name, calls, usedAt, cell }: Key): boolean {
    const now = performance.now();
    if (calls.size || (this.#keys.size <= MAX_IDLE_KEYS && now - usedAt < MAX_IDLE_MS)) return false;
    const time = cell.time(now);
    const bindsMs = bindsUntil(cell.state, time) - time;
    if (bindsMs > 0 && !this.storedCell)
      this.#shelf.set(name, {
        name,
        text: encodePacing(cell.state, time, time - Date.now(), false),
        until: now + bindsMs,
      });
    return true;
  }
}
