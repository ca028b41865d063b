// One limit that a server states. Each of its parts is changed only by the file of that name.
import { amountOf, type Load } from '../../model/cost.js';
import { limitInfo, UNNAMED, type RateLimitInfo } from '../../model/info.js';
import type { Report, Verdict } from '../../model/outcome.js';
import { MAX_BACKOFF_MS } from '../hold.js';
import { spentAfter } from '../log.js';
import { createCosts, learnCost, noteRefusal, noteRivals, reserveOf, type Costs } from './cost.js';
import { hintOf, readClock, takeRefusal, takeReset, type Resets } from './resets.js';
import {
  confirm,
  createSupply,
  leftOf,
  marginOf,
  readingOf,
  refund,
  SECOND,
  spend,
  spendForOthers,
  takeReading,
  type Reading,
  type Spending,
  type Supply,
} from './supply.js';
import { createWindow, judge, judgeScout, takeHint, takeRate, type Window } from './window.js';

export interface Budget {
  id: string;
  /** The newest report, and when the last one came. */
  info: Report;
  at: number;
  /** The quota or, if there is none, the most that was seen left. */
  size: number;
  supply: Supply;
  window: Window;
  resets: Resets;
  costs: Costs;
  /** The calls that go to find out: the last, the start of their series, and whether it is still out. */
  test?: { at: number; since: number; isOut: boolean };
  /** The accepted calls so far, until a change in the report or a refusal has borne the limit out. */
  unmoved?: number;
}

/** When a call may go, and why. */
export interface Release {
  at: number;
  /**
   * `covered`: enough is left. `window`: enough is due back. `scout`: it was kept back for `waitMs`, to try
   * a shorter window. `test`: to find out. `stated`: the same, at the time that the server gave.
   */
  by: 'covered' | 'window' | 'scout' | 'test' | 'stated';
  waitMs?: number;
}

/** What is noted of a call when it is taken off a budget. */
export interface Mark extends Spending {
  id: string;
  by: Release['by'];
  /** The supply that was proven by then. */
  proven: number;
  /** `expected` is the supply that it finds if nothing has come back early. */
  scout?: { waitMs: number; expected: number };
}

/** A name that two reports share when they are of the same limit. Limits with no name are told apart by their size. */
export const idOf = ({ policyName, partitionKey = '', quotaUnit, quota }: RateLimitInfo, partition = '') =>
  `${policyName}|${partitionKey}|${quotaUnit}|${policyName === UNNAMED ? quota : ''}${partition && `@${partition}`}`;

/** Our calls so far: when each was sent, how many of them the first report has seen, and what one takes. */
type FirstCalls = { sends: number[]; seen: number; cost: number };

export function createBudget(id: string, info: Report, now: number, first?: FirstCalls): Budget {
  const { sends = [], seen = 0, cost = 0 } = first ?? {};
  const before = info.remaining + seen * cost;
  const size = info.quota ? Math.max(info.quota, info.remaining) : Math.max(1, before);
  const supply = createSupply(size, Math.max(0, size - before), sends, cost, now);
  const costs = createCosts(cost, { ...supply.newest, remaining: info.remaining });
  const window = createWindow(supply.newest);
  return { id, info, at: now, size, supply, window, resets: { until: 0 }, costs, unmoved: -1 };
}

/** A budget of which only what was `left` is known. All that was spent is taken to have been spent last. */
export function restoreBudget(id: string, info: Report, left: number, at: number, resets: Resets): Budget {
  const budget = createBudget(id, info, at);
  const supply = createSupply(budget.size, budget.size - left, [], 0, at);
  const window = createWindow(supply.newest, (info.windowSeconds ?? info.resetSeconds ?? 0) * SECOND);
  if (info.refillPerSecond) takeRate(window, info, budget.size);
  return { ...budget, supply, window, resets };
}

/** What a load says that it takes, or `undefined`. */
export const statedCost = (info: Report, load: Load) =>
  info.inPoints && !load.amounts ? undefined : amountOf(load, info.quotaUnit);

/** Whether our own count of what was spent can be relied on. */
export const isExact = ({ info, costs }: Budget, load: Load, now: number) =>
  statedCost(info, load) !== undefined && now >= costs.rivalsUntil;

/** What the budget is expected to fall by. */
export const costOf = ({ info, costs, window, size }: Budget, load: Load) =>
  statedCost(info, load) ?? load.count * Math.min(size / 2, reserveOf(costs, window.shape === 'flow'));

/** An empty budget does not cover a call of unknown cost. */
export const covers = (level: number, cost: number) => level >= cost && level > 0;

/** What flows back in a millisecond, or 0 if it is no bucket. */
export const refillOf = ({ window, size }: Budget) => (window.shape === 'flow' ? size / window.ms : 0);

/** What is left, less what is in flight. */
export function levelOf({ supply, window, size }: Budget, now: number): number {
  if (window.shape !== 'flow') return leftOf(supply);
  const { least, countedAt } = supply.newest;
  return Math.max(
    leftOf(supply),
    Math.min(size, least - supply.spent + (size * (now - countedAt)) / window.ms),
  );
}

/** The same, if each unit is back one window after it was spent. */
export const steppedLevel = ({ size, supply, window }: Budget, now: number) =>
  size - spentAfter(supply.log, now - window.ms);

/** Until a refusal, a header may only look like a limit: by its name, or if more calls get past it than it says are left. */
export const isMute = ({ unmoved, info, window }: Budget) =>
  unmoved !== undefined && (info.mayBeOther ?? (unmoved > info.remaining + 1 && window.source === 'nothing'));

/** Takes a call off the budget. It may leave up to `slackMs` from now. */
export function send(budget: Budget, cost: number, { by, waitMs }: Release, now: number, slackMs = 0): Mark {
  const { id, supply, size, window, test } = budget;
  const { proven, spent } = supply;
  const scout = waitMs
    ? { waitMs, expected: Math.max(proven, spent + steppedLevel(budget, now)) }
    : undefined;
  const isSure = by === 'covered' || (by === 'window' && window.isProven);
  if (!isSure) budget.test = { at: now, since: test?.since ?? now, isOut: true };
  // A bucket loses nothing by a margin that is well under the time that it takes to fill.
  const marginMs = marginOf(supply, window.ms / (window.source === 'rate' ? 4 : 16));
  return { ...spend(supply, size, cost, slackMs + marginMs, now), id, by, proven, scout };
}

/** A call that ends with no report may have been counted, so it stays subtracted. */
export function end(budget: Budget, mark: Mark, wasCounted: boolean, now: number): void {
  if (budget.test?.at === mark.sentAt) budget.test.isOut = false;
  if (wasCounted) confirm(budget.supply, budget.size, mark, now);
  else refund(budget.supply, mark);
}

/** A call that has ended with a report. */
interface Answered {
  report: Report;
  mark: Mark;
  call: Load;
  refusal?: Verdict;
}

/** Hands a report to each part. The supply is last, since the others set the report against what it was. */
export function takeReport(budget: Budget, answered: Answered, now: number): void {
  const { report, mark, call, refusal } = answered;
  const { supply, window, resets, costs, info } = budget;
  const { remaining } = report;
  const reading = readingOf(supply, mark, remaining, !refusal, now);
  const hasRisen = reading.least > supply.newest.most;
  budget.size = Math.max(report.quota ?? Math.max(budget.size, remaining + mark.cost), remaining);
  budget.at = now;
  if (refusal || (remaining !== info.remaining && !report.mayBeOther)) budget.unmoved = undefined;
  else if (budget.unmoved !== undefined) budget.unmoved++;

  readClock(resets, report, reading.sentAt, now);
  if (reading.sentAt >= supply.newest.sentAt) {
    budget.info = report;
    takeReset(resets, report, reading, hasRisen);
  }

  if (statedCost(report, call) !== undefined && reading.most < mark.proven) noteRivals(costs, window.ms, now);
  else if (refusal) noteRefusal(costs, remaining);
  else if (report !== info) learnCost(costs, reading, budget.size, refillOf(budget));

  if (refusal && !covers(remaining, costOf(budget, call))) {
    const { at = now, since = now } = budget.test ?? {};
    takeRefusal(resets, refusal, window.shape === 'flow', Math.min(MAX_BACKOFF_MS, (now - since) / 2), now);
    budget.test = { at, since, isOut: false };
  } else if (!refusal && (mark.scout || (hasRisen && remaining > 0))) {
    budget.test = undefined;
  }

  const others = learnWindow(budget, answered, reading, now);
  takeReading(supply, reading, mark, isExact(budget, call, now));
  if (others > 0) spendForOthers(supply, others, now);
}

/** It returns what others seem to have spent. */
function learnWindow(
  budget: Budget,
  { report, mark, call, refusal }: Answered,
  reading: Reading,
  now: number,
): number {
  const { supply, size, window, resets } = budget;
  const { resetAt = 0 } = resets;
  const wasDue = mark.by === 'window' || mark.by === 'stated';
  const retryAt = refusal && (resetAt > now ? resetAt : 0);
  const evidence = { supply, size, cost: mark.cost, reading, wasDue, retryAt, now };
  // A refusal's reset may be the end of a penalty.
  const hint = refusal && !report.windowSeconds ? undefined : hintOf(resets, report, reading);
  if (report.refillPerSecond) takeRate(window, report, size);
  else if (hint) takeHint(window, hint, evidence);

  if (window.source === 'rate' || !isExact(budget, call, now)) return 0;
  if (!mark.scout || refusal) return judge(window, evidence);
  judgeScout(window, evidence, mark.scout.waitMs, mark.scout.expected);
  return 0;
}

/** The budget as a report would state it at `now`, less what is in flight. */
export function project(budget: Budget, now: number): RateLimitInfo {
  const { info, window, resets, size } = budget;
  const remaining = Math.max(0, levelOf(budget, now));
  if (window.shape === 'flow') {
    const missing = window.source === 'rate' ? size - remaining : 1 - (remaining % 1);
    return limitInfo({ ...info, resetSeconds: (missing * window.ms) / size / SECOND }, Math.floor(remaining));
  }
  const projected = limitInfo(info, remaining);
  if (resets.resetAt !== undefined) projected.resetSeconds = Math.max(0, resets.resetAt - now) / SECOND;
  return projected;
}
