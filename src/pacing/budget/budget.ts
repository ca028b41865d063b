// One limit of the server's, as we believe it to stand.
import { limitInfo, UNNAMED, type RateLimitInfo } from '../../model/info.js';
import type { Log } from '../log.js';

/** Each group of fields belongs to the file that is named above it. */
export interface Budget {
  id: string;

  // reports.ts: what the server has said.
  info: RateLimitInfo;
  /** The quota or, if there is none, the most that was seen left. */
  size: number;
  /** The least that is left `at` a time, with all that we have sent taken off. Of a concurrency limit, our share. */
  left: number;
  at: number;
  /** The least that a report has said is left, since one last showed a rise. */
  said: number;
  /** By when there is more, and until when it has refused. */
  resetAt?: number;
  until: number;
  /** The report of the call that was sent last. */
  newest: { sentAt: number; sequence: number; remaining: number; racing: number; resetAt?: number };
  /** Accepted calls in a row that have not changed the report. Absent once it has risen, or a call was refused. */
  unmoved?: number;
  /** When it was last seen or taken to be full, and what had been spent by then. */
  full: { at: number; spent: number };

  // spending.ts: what we have sent.
  spent: number;
  sent: number;
  sentAt: number;
  log: Log;
  /** How long answers take: usually, and at the least. */
  answers?: { meanMs: number; leastMs: number };
  /** The route on whose answer it was learned, and how many calls that had sent by then. */
  origin?: { route: string; sent: number };

  // search.ts, judging.ts and flow.ts: how units come back.
  windowMs: number;
  /** A whole budget has been seen to come back at once, or in a rush. */
  steps?: boolean;
  search: Search;
  flow?: Flow;

  // resets.ts and hints.ts: what the resets have shown.
  /** The reports say something of the window's length. */
  timed?: boolean;
  /** The nearest that a reset has been. */
  nearestMs?: number;
  clock?: Clock;

  // sending.ts: the calls that go to find out.
  /** The last test, the start of its series, and whether it is still out. */
  test?: { at: number; since: number; out: boolean };
  /** A scout has looked for a flow. */
  looked?: boolean;

  // cost.ts and drops.ts: what a call takes.
  drops: Drops;
  /** Until when others are taken to be spending too. */
  rivalsUntil: number;
  /** It says that it counts requests, but counts points. */
  inPoints?: boolean;
}

/** Where the search for the window's length stands. */
export interface Search {
  /** When the window was put on trial, and how much it has rightly let go since. */
  since: number;
  back: number;
  /** The shortest window that has held. */
  heldMs?: number;
  /** The last window that has failed: for how many budgets' worth that stands, and so up to what spending. */
  failed?: { ms: number; budgets: number; until: number };
  /** The spending up to which the window is kept with caution, and up to which no flow is tried. */
  slippedUntil?: number;
  flowFailedUntil?: number;
  /** Calls may rely on the window before a stated reset. */
  open?: boolean;
  /** One call has relied on it, alone. */
  tried?: boolean;
  /** While a scout is out to try a window: until when its answer is waited for. */
  scoutDueAt?: number;
  /** Units have come back sooner than the resets suggest. */
  overstated?: boolean;
  /** The least by which what has come back was ahead of an even flow. */
  trough?: { at: number; lead: number };
  /** The longest that the server has held a unit, and the least that was left, over so much spending. */
  round?: { longestMs: number; least: number; spent: number };
}

/** What the budget has fallen by over our last so many calls, refused ones aside. */
export interface Drops {
  amount: number;
  calls: number;
  /** Those of the calls that may have been overtaken, and so may be missing from the amount. */
  unsure: number;
  /** What it fell by for each call, up to the newest report. */
  latest?: number;
  /** The sequence number of the call that last showed a rise, and the lowest report from then on. */
  since: number;
  low?: { remaining: number; sentAt: number };
}

/** For resets that are points in time: bounds on how far the server's clock is ahead of ours. */
export interface Clock {
  least: number;
  most: number;
}

/** Units that come back a few at a time. */
export interface Flow {
  /** Units a millisecond. */
  rate: number;
  /** Where the measurement starts: a time, what had come back by then, and the rate expected. Absent if the server states it. */
  origin?: { at: number; total: number; rate: number };
  /** When a measured rate first drew a refusal. */
  refusedAt?: number;
}

/** How a budget stood just after a call was taken off it. */
export interface Mark {
  id: string;
  cost: number;
  left: number;
  spent: number;
  sequence: number;
  /** Its time in the log. */
  loggedAt: number;
  /** What was sent before it and may reach the server after it; and the same, were the reports to lag. */
  racing: number;
  lagging: number;
  /** If the reports left little for it: what the window promised was left after it, and what a stepping one would have. */
  promise?: { level: number; stepped: number };
  /** It went to find out whether anything had come back. */
  test?: boolean;
  /** If it was a scout: the window that it tried, and what else was in hand. */
  scout?: { triesMs?: number; inHand: number };
}

export const SECOND = 1000;
/** Reports may lag this far behind the count. */
export const LAG_MS = 250;

export const wholeSeconds = (ms: number) => Math.max(1, Math.ceil(ms / SECOND)) * SECOND;

/** A name that two reports share when they are of the same limit. Limits with no name are told apart by their size. */
export const idOf = ({ policyName, partitionKey = '', quotaUnit, quota }: RateLimitInfo, partition = '') =>
  `${policyName}|${partitionKey}|${quotaUnit}|${policyName === UNNAMED ? quota : ''}${partition && `@${partition}`}`;

export const createBudget = (id: string, info: RateLimitInfo, now: number): Budget => ({
  id,
  info,
  size: Math.max(info.quota ?? 1, info.remaining),
  left: info.remaining,
  at: now,
  said: info.remaining,
  until: 0,
  newest: { sentAt: now, sequence: 0, remaining: info.remaining, racing: 0 },
  unmoved: -1,
  spent: 0,
  sent: 0,
  sentAt: now,
  log: { used: 0, entries: [] },
  windowMs: SECOND,
  full: { at: now, spent: 0 },
  search: { since: 0, back: 0 },
  drops: { amount: 0, calls: 0, unsure: 0, since: 0 },
  rivalsUntil: 0,
});

export const levelOf = ({ left, at, flow, size }: Budget, now: number) =>
  flow ? Math.min(size, left + flow.rate * Math.max(0, now - at)) : left;

/** What was sent after a call, and so is missing from its report. */
export const unseenBy = ({ spent }: Budget, mark: Mark) => Math.max(0, spent - mark.spent);

/** An empty budget does not cover a call of unknown cost. */
export const covers = (level: number, cost: number) => level >= cost && level > 0;

/** A header that more calls have got past than it said were left, and that never moved, only looks like a limit. */
export const isMute = ({ unmoved = 0, said, info, timed }: Budget) =>
  unmoved > said + 1 && !timed && !info.refillPerSecond;

/** The budget as a report would state it at `now`, less what is in flight. */
export function project(budget: Budget, now: number): RateLimitInfo {
  const { info, flow, resetAt, size } = budget;
  const remaining = Math.max(0, levelOf(budget, now));
  const projected = limitInfo(info, flow ? Math.floor(remaining) : remaining);
  if (flow)
    projected.resetSeconds = (flow.origin ? 1 - (remaining % 1) : size - remaining) / flow.rate / SECOND;
  else if (resetAt !== undefined) projected.resetSeconds = Math.max(0, resetAt - now) / SECOND;
  return projected;
}
