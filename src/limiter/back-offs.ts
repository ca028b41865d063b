// A refused call's own wait before it goes again.
import type { Verdict } from '../model/outcome.js';
import { holdFor, PAUSED, type Hold } from '../pacing/hold.js';
import { BRIEF_MS, usualWait, waitOf } from '../pacing/refusals/patience.js';
import type { Route } from '../pacing/routes.js';
import type { Call } from '../scheduling/call.js';
import type { Key } from '../scheduling/keys.js';
import { narrate, routeLabel, seconds } from '../scheduling/narration.js';
import type { Queue } from '../scheduling/queue.js';

/** How often a call that has just begun a long wait looks whether others pass. */
const LOOK_MS = 1000;

/** A refusal, and where it was recorded. After a redirect, that is not where its call is admitted. */
export interface Refusing {
  refusal: Verdict;
  key: Key;
  route: Route;
}

interface BackOff extends Refusing {
  /** On the clock of the call's key. */
  since: number;
  /** Absent if the call is given up on. */
  waitMs?: number;
  /** The total of its earlier waits. */
  waitedMs: number;
  generation: number;
}

/** Ends the wait of a call whose caller is to have its refusal. */
export class GivenUp extends Error {}

export class BackOffs {
  readonly #backOffs = new WeakMap<Call, BackOff>();

  constructor(private readonly queue: Queue) {}

  /** Starts the wait of a call that has just been refused. */
  start(call: Call, refusing: Refusing): void {
    const last = this.#backOffs.get(call);
    const waitedMs = last ? last.waitedMs + last.waitMs! : 0;
    const waitMs = this.#patience(call, refusing, waitedMs);
    const since = call.key.cell.time(performance.now());
    this.#backOffs.set(call, { ...refusing, since, waitMs, waitedMs, generation: refusing.key.generation });
    if (waitMs) narrate(call.key, `${routeLabel(call.route.name)}: a refused call waits ${seconds(waitMs)}`);
  }

  hold(call: Call, now: number): Hold | undefined {
    const backOff = call.refused && this.#backOffs.get(call);
    if (!backOff) return undefined;
    const { since, waitMs, waitedMs } = backOff;
    if (waitMs === undefined) throw new GivenUp();
    const elapsedMs = call.key.cell.time(now) - since;
    const leftMs = since + waitMs - call.key.cell.time(now);
    if (leftMs <= 0 || backOff.generation !== backOff.key.generation) return undefined;
    // Others that pass early in a long wait show that it is this call's alone.
    const isEarly = elapsedMs <= Math.min(waitMs, BRIEF_MS) / 2 && waitedMs + waitMs >= BRIEF_MS;
    if (isEarly && this.#patience(call, backOff, waitedMs) === undefined) throw new GivenUp();
    const recheckMs = isEarly ? Math.min(leftMs, LOOK_MS) : leftMs;
    return holdFor(PAUSED, leftMs, { recheckMs, stated: true, gate: call.id });
  }

  #patience(call: Call, { refusal, key, route }: Refusing, waitedMs: number): number | undefined {
    const { state } = key.cell;
    const refused = call.refused!;
    const isAlone = !this.queue.hasLane(key, route) && !state.flights.on(route);
    const plight = {
      route: route.name,
      refused,
      refusal,
      waitedMs,
      isLonePost: call.method === 'post' && isAlone,
    };
    const waitMs = waitOf(state, plight, key.cell.time(performance.now()));
    if (key === call.key || waitMs === undefined) return waitMs;
    // The key that refused it is not the one that admits it, and so holds it for nothing.
    return Math.max(waitMs, usualWait(refused, refusal));
  }
}
