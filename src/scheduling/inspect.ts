import type { RateLimitInfo } from '../model/info.js';
import { project } from '../pacing/budget.js';
import { longer } from '../pacing/hold.js';
import type { Scheduler } from './scheduler.js';
import { costInFlight, flightsOn, type Rules } from '../pacing/state.js';

/** A snapshot of one key, or of the whole limiter. */
export interface RateLimitState {
  /** The keys that the snapshot covers. Of idle keys, only the recent ones are listed. */
  stateKeys: string[];
  /** The server's limits as last reported, brought up to now, less what is in flight. */
  limits: RateLimitInfo[];
  /** This limiter's requests on the wire. */
  inFlight: number;
  /** Its requests that wait. */
  queued: number;
  /** The first time at which a request could go; now, unless a wait is known. */
  nextAdmissionAt: Date;
}

export function inspect(scheduler: Scheduler, rules: Rules, stateKey?: string): RateLimitState {
  const now = performance.now();
  const keys = stateKey === undefined ? scheduler.keys.all() : [scheduler.keys.find(stateKey) ?? []].flat();
  const call = (name = '/') => ({ count: 1, route: { name, head: name } });
  const snapshot: RateLimitState = {
    stateKeys: [],
    limits: [],
    inFlight: 0,
    queued: 0,
    nextAdmissionAt: new Date(),
  };
  const everyKey = scheduler.limiterHold(call(), now);
  let delayMs = keys.length ? Infinity : (everyKey?.delayMs ?? 0);

  for (const { name, gate, active, inFlight } of keys) {
    const { state } = gate;
    snapshot.stateKeys.push(name);
    snapshot.inFlight += inFlight;
    snapshot.queued += active - inFlight;
    const routes = Object.entries(state.routes);
    for (const budget of state.budgets) {
      if (routes.some(([, ids]) => ids.includes(budget.id)))
        snapshot.limits.push(project(budget, costInFlight(budget, flightsOn(state, budget)), gate.time(now)));
    }
    for (const [route] of routes.length ? routes : [[]])
      delayMs = Math.min(delayMs, longer(gate.hold(call(route), rules, now), everyKey)?.delayMs ?? 0);
  }
  snapshot.nextAdmissionAt = new Date(Date.now() + delayMs);
  return snapshot;
}
