import type { Alarm } from '../util/alarm.js';
import type { Gate } from './gate.js';
import type { Hold } from './hold.js';
import type { Lane } from './lane.js';
import { RouteNames } from './routes.js';
import { bindsUntil } from './state.js';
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

/** Idle keys are kept for a while to spare a probe, but not this many of them. */
const MAX_IDLE_KEYS = 5000;
const MAX_IDLE_MS = 600_000;
const MIN_SWEEP_SIZE = 100;

/** The state map of one limiter. Idle keys are dropped as it grows, never one that still binds. */
export class Keys {
  readonly #keys = new Map<string, Key>();
  readonly #createGate: (name: string) => Gate;
  #sweepAtSize = MIN_SWEEP_SIZE;

  constructor(createGate: (name: string) => Gate) {
    this.#createGate = createGate;
  }

  find(name: string): Key | undefined {
    return this.#keys.get(name);
  }

  all(): Key[] {
    return [...this.#keys.values()];
  }

  use(name: string, now: number): Key {
    let key = this.#keys.get(name);
    if (!key) {
      if (this.#keys.size >= this.#sweepAtSize) this.#sweep(now);
      this.#keys.set(name, (key = new Key(name, this.#createGate(name))));
    }
    key.usedAt = now;
    return key;
  }

  #sweep(now: number): void {
    for (const { name, active, usedAt, gate } of this.#keys.values()) {
      const wanted = this.#keys.size <= MAX_IDLE_KEYS && now - usedAt < MAX_IDLE_MS;
      if (!active && !wanted && bindsUntil(gate.state, gate.time(now)) <= gate.time(now))
        this.#keys.delete(name);
    }
    this.#sweepAtSize = MIN_SWEEP_SIZE + 1.5 * this.#keys.size;
  }
}
