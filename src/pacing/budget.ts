// One limit of the server's, as we believe it to stand. Pure: the time is always an argument.
import { amountOf, type Load } from '../model/cost.js';
import { CONCURRENT, limitInfo, UNNAMED, type RateLimitInfo } from '../model/info.js';
import type { Estimate } from './estimate.js';

export interface Budget {
  id: string;
  /** The latest report, for its names and sizes. */
  info: RateLimitInfo;
  /**
   * Two bounds on what is left at `at`, before requests in flight; the lower one counts. `lowest` goes by
   * the reports, and so sees what others spend. `counted` takes off each of our own requests as it ends,
   * and so is right in whatever order they are answered. Of a concurrency limit, both are our share of it.
   */
  lowest: number;
  counted: number;
  at: number;
  /** The cost of every request that has ended. */
  ended: number;
  /** The cost of the requests that ended with no report since the reset. */
  unanswered: number;
  /** The key's ticks at which `lowest` was set, and at which this window opened. */
  tick: number;
  openedTick: number;
  /** Whether the reset is the server's word. If not, it is the end of a back-off. */
  timed: boolean;
  /** The earliest and the latest reset reported in this window. */
  earliest: number;
  latest: number;
  /** Whether units were freed before the reset, as in a window that slides. */
  risen: boolean;
  /** The longest reset ever reported, in milliseconds: as long as one request can count against us. */
  span: number;
  /** When the last request was sent, and when the last one ended. */
  sentAt: number;
  endedAt: number;
  /** `[time, ended]` over the last window, oldest first. */
  history: [number, number][];
  /** Resets in a row that freed nothing. */
  strikes: number;
  /** Until when someone else is taken to be spending too. */
  rivalsUntil: number;
  /** Whether it has been seen below the threshold in this window. */
  low: boolean;
  estimate?: Estimate;
}

/** Resets are whole seconds, rounded up. */
export const ROUNDING_MS = 1000;
/** A budget with no reset to go by is in doubt after this long without news. */
const STALE_MS = 60_000;
/** How long past a reset we allow for a window that slides, and so frees only one unit at first. */
const SLIDE_MS = 10_000;

/** A name that two reports share when they are of the same limit. */
export const idOf = ({ policyName, partitionKey = '', quotaUnit, quota }: RateLimitInfo) =>
  `${policyName}|${partitionKey}|${quotaUnit}|${policyName === UNNAMED ? quota : ''}`;

/** GitLab reports more remaining than its quota. */
export const capacityOf = ({ info }: Budget) => Math.max(info.quota ?? Infinity, info.remaining);

export const windowOf = ({ span, info }: Budget) => Math.max(span, (info.windowSeconds ?? 0) * 1000);

export function costOf(budget: Budget, load: Load): number {
  const { info, estimate } = budget;
  const known = info.quotaUnit === CONCURRENT ? load.count : amountOf(load, info.quotaUnit);
  if (known !== undefined || !estimate) return known ?? 0;
  // A bucket that refills loses nothing by a generous reserve: it only stands a little fuller.
  const each = Math.max(estimate.mean, estimate.peak) * (info.refillPerSecond ? 2 : 1);
  return load.count * Math.min(each, capacityOf(budget) / 2);
}

/**
 * Resets come rounded up, so within one window the earliest is the best. Once we count on units that
 * were freed along the way, that one may have been used up already, and only the latest is safe.
 */
export const resetOf = (budget: Budget) => (budget.risen ? budget.latest : budget.earliest);

/** When all that we have spent is surely free again, even in a window that slides. */
export function clearAt(budget: Budget): number {
  const reset = resetOf(budget);
  return Math.max(reset, Math.min(budget.endedAt + budget.span, reset + SLIDE_MS));
}

/** One of a budget's bounds at `now`, counting a steady refill but no reset. */
export function refilled(budget: Budget, bound: number, now: number): number {
  const rate = budget.info.refillPerSecond;
  return rate ? Math.min(capacityOf(budget), bound + (rate * Math.max(0, now - budget.at)) / 1000) : bound;
}

export const levelOf = (budget: Budget, now: number) =>
  refilled(budget, Math.min(budget.lowest, budget.counted), now);

/** Whether what we know has run out, so that this call has to find out afresh. */
export function isDue(budget: Budget, call: Load, now: number, maxPauseMs: number): boolean {
  const { info } = budget;
  if (info.quotaUnit === CONCURRENT) return false;
  const age = now - budget.at;
  if (age >= maxPauseMs && isShort(budget, call, now)) return true;
  if (info.refillPerSecond) return age >= STALE_MS && levelOf(budget, now) >= capacityOf(budget);
  return now >= resetOf(budget) && (budget.timed || age >= STALE_MS || isShort(budget, call, now));
}

const isShort = (budget: Budget, call: Load, now: number) =>
  !covers(levelOf(budget, now), costOf(budget, call));

/** An empty budget does not cover a call of unknown cost. */
export const covers = (level: number, cost: number) => level >= cost && level > 0;

/** The budget as a report would state it at `now`, less what is in flight. */
export function project(budget: Budget, inFlight: number, now: number): RateLimitInfo {
  const { info, timed } = budget;
  const remaining = Math.max(0, levelOf(budget, now) - inFlight);
  const projected = limitInfo(info, info.refillPerSecond ? Math.floor(remaining) : remaining);
  if (info.refillPerSecond && info.quota)
    projected.resetSeconds = Math.max(0, info.quota - remaining) / info.refillPerSecond;
  else if (timed) projected.resetSeconds = Math.max(0, resetOf(budget) - now) / 1000;
  return projected;
}
