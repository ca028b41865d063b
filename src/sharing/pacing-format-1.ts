// Opens the pacing records of format 1.
import { amountOf, type Load } from '../model/cost.js';
import { CONCURRENT, type RateLimitInfo } from '../model/info.js';
import { budgetIds, type Route } from '../pacing/routes.js';
import type { Store, StoreRecord } from '../stores/store.js';
import { corrupt } from './format.js';
import type { PacingRecord } from './pacing-record.js';

/** The fields of format 1 that bind. */
export interface Format1 extends Pick<PacingRecord, 'routes' | 'logs'> {
  version: 1;
  pause?: { at: number; until: number };
  budgets: {
    id: string;
    info: RateLimitInfo;
    lowest: number;
    counted: number;
    at: number;
    timed: boolean;
    risen: boolean;
    earliest: number;
    latest: number;
  }[];
  flights: (Load & { route: Route })[];
}

export function fromFormat1({ pause, budgets, routes, logs, flights }: Format1, now: number): PacingRecord {
  if (![budgets, logs, flights].every(Array.isArray) || !routes) throw corrupt();
  return {
    version: 2,
    at: now,
    skew: 0,
    pauses: pause ? [{ scope: '', at: pause.at, until: pause.until }] : [],
    budgets: budgets.map(({ id, info, lowest, counted, at, timed, risen, earliest, latest }) => {
      // Format 1 took a call off a budget only when it ended.
      const flying = flights.filter(
        ({ route }) => info.quotaUnit !== CONCURRENT && budgetIds({ routes }, route).includes(id),
      );
      const left = flying.reduce(
        (left, flight) => left - (amountOf(flight, info.quotaUnit) ?? 0),
        Math.min(lowest, counted),
      );
      return {
        id,
        limit: info,
        left,
        at,
        resetAt: timed ? (risen ? latest : earliest) : undefined,
        until: 0,
      };
    }),
    routes,
    logs,
    flights: [],
    workers: [],
  };
}

/** Format 1 kept the declared limits of all limiters with no `baseURL` in one record. Each host's own record starts from it. */
export function withUnnamedLimits(store: Store): Store {
  let reading: Promise<void> | void;
  let old: StoreRecord | undefined;
  return {
    async update(key, change, timeoutMs) {
      const keep = (record?: StoreRecord) =>
        void (old = record?.text.startsWith('{"version":1,') ? record : undefined);
      try {
        await (reading ??= Promise.resolve(store.update('limits:localhost', keep, timeoutMs)));
      } catch (error) {
        reading = undefined;
        throw error;
      }
      return store.update(key, (record, now) => change(record ?? old, now), timeoutMs);
    },
  };
}
