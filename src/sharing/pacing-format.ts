// Format 2 of a pacing record: what binds, in fields that every later release reads, and hints that any may drop.
import { add } from '../model/cost.js';
import { limitInfo } from '../model/info.js';
import { levelOf, restoreBudget } from '../pacing/budget/budget.js';
import { SECOND } from '../pacing/budget/supply.js';
import { Flights } from '../pacing/flights.js';
import { pauseOf, restorePause } from '../pacing/refusals/controller.js';
import { masked } from '../pacing/routes.js';
import { createState, scopeOf, type KeyState } from '../pacing/state.js';
import type { SharedState, Worker } from './fleet.js';
import { corrupt, parseRecord } from './format.js';
import { fromFormat1, type Format1 } from './pacing-format-1.js';
import type { PacingRecord } from './pacing-record.js';

/** Raise this when the shape of anything in the hints changes. Those of another revision are learned again. */
const HINTS_REVISION = 5;
/** A store's clock that is this far behind the record's has been set back. */
const STEP_BACK_MS = 10 * SECOND;

interface Hints extends Pick<KeyState, 'vendor' | 'scopes' | 'warm' | 'budgets'> {
  revision: number;
}

/** `skew` is what the state's clock is ahead of the store's. Without `hinted`, only what binds is kept. */
export function encodePacing(
  state: KeyState & { workers?: Worker[] },
  now: number,
  skew = 0,
  hinted = true,
): string {
  const { vendor, scopes, warm, budgets, routes, logs, flights, workers = [] } = state;
  const hints: Hints = { revision: HINTS_REVISION, vendor, scopes, warm, budgets };
  const record: PacingRecord = {
    version: 2,
    // Coarse, so that a worker that only looks has nothing to write.
    at: Math.floor(now / SECOND) * SECOND,
    skew: Math.round(skew),
    pauses: Object.entries(scopes).flatMap(([name, scope]) => {
      const pause = pauseOf(scope);
      return pause ? { scope: name, at: pause.at, until: pause.until } : [];
    }),
    budgets: Object.values(budgets).map((budget) => {
      const { id, info, at, resets } = budget;
      const limit = limitInfo(info, info.remaining);
      return { id, limit, left: levelOf(budget, at), at, resetAt: resets.resetAt, until: resets.until };
    }),
    routes,
    logs: logs.map(({ perMs, unit, entries }) => ({ perMs, unit, entries })),
    flights: flights.all(),
    workers,
    hints: hinted ? hints : undefined,
  };
  return JSON.stringify(record);
}

export const withHints = (text: string, hints: object) =>
  JSON.stringify({ ...(JSON.parse(text) as object), hints });

/**
 * Reads a record of any format so far. `now` is the time on its own clock, which never goes back; `ownNow` is what
 * the reader makes it. If its hints are `foreign`, of another release, the reader goes on with the scopes of `ownText`.
 */
export function decodePacing(
  text: string,
  storeNow: number,
  ownNow = 0,
  ownText?: string,
): { state: SharedState; now: number; foreign?: object } {
  const parsed = parseRecord(text, 2);
  const record = parsed.version === 1 ? fromFormat1(parsed as Format1, storeNow) : (parsed as PacingRecord);
  const { pauses, budgets, routes, logs, flights, workers } = record;
  if (
    ![pauses, budgets, logs, flights, workers].every(Array.isArray) ||
    !routes ||
    !(record.at + record.skew >= 0)
  )
    throw corrupt();
  const time = storeNow + record.skew;
  const now = time < record.at - STEP_BACK_MS ? Math.max(record.at, ownNow) : time;

  const hints =
    (record.hints as Hints | undefined)?.revision === HINTS_REVISION ? (record.hints as Hints) : undefined;
  const state: SharedState = { ...createState(), routes, flights: new Flights(flights), workers };
  if (hints)
    Object.assign(state, {
      vendor: hints.vendor,
      scopes: hints.scopes,
      warm: hints.warm,
    });
  const foreign = hints ? undefined : record.hints;
  if (foreign && ownText) state.scopes = decodePacing(ownText, storeNow).state.scopes;
  // Earlier releases stored the names of routes in full.
  for (const byRoute of [state.routes, state.scopes] as Record<string, unknown>[])
    for (const name of Object.keys(byRoute).filter((name) => masked(name) !== name)) {
      byRoute[masked(name)] ??= byRoute[name];
      delete byRoute[name];
    }
  for (const { scope, at, until } of pauses) restorePause(scopeOf(state, masked(scope), now), at, until);
  for (const { id, limit, left, at, resetAt, until } of budgets)
    state.budgets[id] = hints?.budgets[id] ?? restoreBudget(id, limit, left, at, { resetAt, until });
  state.logs = logs.map((log) => ({
    ...log,
    used: log.entries.reduce((sum, [, amount]) => add(sum, amount), 0),
  }));
  return { state, now, foreign };
}
