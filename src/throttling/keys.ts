import type { Alarm } from '../util/alarm.js';
import type { Gate } from './gate.js';
import type { Hold } from './hold.js';
import type { Lane } from './lane.js';
import { RouteNames } from './routes.js';
import { Shelf } from './shelf.js';
import { bindsUntil, createState, type KeyState } from './state.js';
import type { Waiter } from './job.js';

/** What the limiter has for one state key. */
export class Key {
  readonly routes = new RouteNames();
  /** Requests between arrival and end; the key is kept while there are any. */
  active = 0;
  inFlight = 0;
  usedAt = 0;
  /** There while calls wait. */
  line?: { lanes: Map<string, Lane<Waiter>>; held: Map<string, Hold>; alarm: Alarm };

  constructor(
    readonly name: string,
    readonly gate: Gate,
  ) {}
}

/** Idle keys are kept at hand for a while to spare a probe, but not more than this many. */
const MAX_IDLE_KEYS = 2000;
const MAX_IDLE_MS = 600_000;
const MIN_SWEEP_SIZE = 100;

type CreateGate = (name: string, state: KeyState) => Gate;

/** The state map of one limiter. Idle keys are dropped as it grows, but what still binds is never forgotten. */
export class Keys {
  readonly #keys = new Map<string, Key>();
  readonly #shelf = new Shelf();
  readonly #createGate: CreateGate;
  #sweepAtSize = MIN_SWEEP_SIZE;

  constructor(createGate: CreateGate) {
    this.#createGate = createGate;
  }

  find(name: string): Key | undefined {
    const key = this.#keys.get(name);
    const shelved = key ? undefined : this.#shelf.take(name);
    return shelved ? this.#add(name, shelved) : key;
  }

  /** The keys at hand. */
  all(): Key[] {
    return [...this.#keys.values()];
  }

  use(name: string, now: number): Key {
    if (this.#keys.size >= this.#sweepAtSize) this.#sweep(now);
    const key = this.find(name) ?? this.#add(name, createState());
    key.usedAt = now;
    return key;
  }

  #add(name: string, state: KeyState): Key {
    const key = new Key(name, this.#createGate(name, state));
    this.#keys.set(name, key);
    return key;
  }

  #sweep(now: number): void {
    for (const { name, active, usedAt, gate } of this.#keys.values()) {
      if (active || (this.#keys.size <= MAX_IDLE_KEYS && now - usedAt < MAX_IDLE_MS)) continue;
      this.#keys.delete(name);
      const bindsMs = bindsUntil(gate.state, gate.time(now)) - gate.time(now);
      if (bindsMs > 0)
        this.#shelf.put(name, gate.state, Math.ceil((now + bindsMs) / 1000), Math.floor(now / 1000));
    }
    this.#sweepAtSize = MIN_SWEEP_SIZE + 1.5 * this.#keys.size;
  }
}
