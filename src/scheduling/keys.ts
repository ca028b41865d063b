import type { Alarm } from '../util/alarm.js';
import type { Gate } from '../sharing/gate.js';
import type { Hold } from '../pacing/hold.js';
import type { Lane } from './lane.js';
import { RouteNames } from '../pacing/routes.js';
import { ExpiringMap } from '../util/expiring-map.js';
import { bindsUntil, createState, type KeyState } from '../pacing/state.js';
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

type CreateGate = (name: string, state: KeyState) => Gate;

/** The state map of one limiter. Idle keys are dropped as it grows, but what still binds is never forgotten. */
export class Keys {
  readonly #keys = new ExpiringMap<Key>((key) => this.#retire(key));
  readonly #shelf = new ExpiringMap<{ text: string; until: number }>(
    ({ until }) => until < performance.now(),
  );
  readonly #createGate: CreateGate;

  constructor(createGate: CreateGate) {
    this.#createGate = createGate;
  }

  find(name: string): Key | undefined {
    const key = this.#keys.get(name);
    const shelved = key ? undefined : this.#shelf.get(name);
    return shelved && this.#shelf.delete(name) ? this.#add(name, JSON.parse(shelved.text) as KeyState) : key;
  }

  /** The keys at hand. */
  all(): Key[] {
    return [...this.#keys.values()];
  }

  use(name: string, now: number): Key {
    const key = this.find(name) ?? this.#add(name, createState());
    key.usedAt = now;
    return key;
  }

  #add(name: string, state: KeyState): Key {
    const key = new Key(name, this.#createGate(name, state));
    this.#keys.set(name, key);
    return key;
  }

  #retire({ name, active, usedAt, gate }: Key): boolean {
    const now = performance.now();
    if (active || (this.#keys.size <= MAX_IDLE_KEYS && now - usedAt < MAX_IDLE_MS)) return false;
    const bindsMs = bindsUntil(gate.state, gate.time(now)) - gate.time(now);
    if (bindsMs > 0) this.#shelf.set(name, { text: JSON.stringify(gate.state), until: now + bindsMs });
    return true;
  }
}
