// Runs `beforeSend`. The hook may await a request of its own, say for a token, which needs the very permit that the
// hook's call holds. Nothing marks such a request, except that its own hook cannot be waiting for that token too.
import type { Call } from '../scheduling/call.js';
import type { Scheduler } from '../scheduling/scheduler.js';
import { Alarm } from '../util/alarm.js';
import type { Settings } from './settings.js';

/** What the hook has done is done again if the call has had to wait this long since. */
const FRESH_MS = 1000;
/** A hook that has run for this long may be waiting for a call that arrived during one, or for any call. */
const SLOW_MS = 100;
const STUCK_MS = 5000;

/** One run of `beforeSend`. */
interface Run {
  done: Promise<void>;
  startedAt: number;
  endedAt: number;
}

export class Preparations {
  readonly #runs = new WeakMap<Call, Run>();
  /** The calls that hold up others while they are inside a hook, and since when, oldest first. */
  readonly #holders = new Map<Call, number>();
  readonly #suspects = new Set<Call>();
  readonly #alarm = new Alarm(() => this.#unblock());

  constructor(
    private readonly settings: () => Settings,
    private readonly scheduler: Scheduler,
  ) {}

  arrive(call: Call): void {
    if (this.#holders.size) this.#suspects.add(call);
  }

  /** The hook is to run anew for its next attempt. */
  send(call: Call): void {
    this.#runs.delete(call);
  }

  leave(call: Call): void {
    this.#suspects.delete(call);
  }

  /** Runs the hook, unless it has been run of late. */
  prepare(call: Call): Promise<void> {
    const run = this.#runs.get(call);
    return (run && performance.now() - run.endedAt <= FRESH_MS ? run : this.#start(call)).done;
  }

  /** Awaits a hook of a call that holds up others. Afterwards its permit may be gone. */
  async hold(call: Call, hook: () => unknown): Promise<void> {
    // Calls that are made together with this one are no suspects.
    await Promise.resolve();
    this.#holders.set(call, performance.now());
    this.#alarm.set(SLOW_MS);
    try {
      await hook();
    } finally {
      this.#holders.delete(call);
      if (!this.#holders.size) this.#alarm.clear();
    }
  }

  #start(call: Call): Run {
    const run = { done: this.#runHook(call), startedAt: performance.now(), endedAt: Infinity };
    const end = () => (run.endedAt = performance.now());
    run.done.then(end, end);
    this.#runs.set(call, run);
    return run;
  }

  async #runHook({ facts: { config } }: Call): Promise<void> {
    const body: unknown = config.data;
    const length = config.headers.get('content-length');
    await this.settings().beforeSend?.(config);
    // The adapter measures a body only if it finds no length, and may have left one on the last attempt.
    if (config.data !== body && config.headers.get('content-length') === length)
      config.headers.delete('content-length');
  }

  /** Runs the hooks of waiting suspects early. One that is far quicker than the slow hook goes first, on its permit. */
  #unblock(): void {
    const { queue } = this.scheduler;
    const slowMs = performance.now() - this.#holders.values().next().value!;
    this.#alarm.set(SLOW_MS);
    if (slowMs < SLOW_MS) return;
    const needed = [];
    for (const call of slowMs < STUCK_MS ? this.#suspects : queue.calls()) {
      if (!queue.has(call)) continue;
      const { startedAt, endedAt } = this.#runs.get(call) ?? this.#start(call);
      if (2 * (endedAt - startedAt) + SLOW_MS < slowMs) needed.push(call);
      else if (endedAt < Infinity && endedAt - startedAt > SLOW_MS) this.#suspects.delete(call);
    }
    if (!needed.length) return;
    // The holders were at the front already, and must not lose their places.
    for (const call of [...needed, ...this.#holders.keys()]) call.markUrgent();
    queue.refile(needed);
    for (const call of this.#holders.keys()) void this.scheduler.giveBack(call);
  }
}
