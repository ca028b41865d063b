import type { RateLimitInfo } from '../model/info.js';

/** Why a call may not go yet. */
export interface Hold {
  /** `'pending'` is a hold while the limiter finds something out, and does not count as throttling. */
  reason: string;
  /** The wait that is expected. It is 0 when it depends on an answer. */
  delayMs: number;
  /** When to look again, if no answer comes first. */
  recheckMs: number;
  /** The server itself has asked for this wait. */
  stated?: boolean;
  /** No other worker can end this wait. */
  local?: boolean;
  /** The limit that is short. Later calls that need it may not overtake this one. */
  id?: string;
  /** The gate of the queue at which it waits, where that is not the one of its route. */
  gate?: string;
  rateLimitInfo?: RateLimitInfo;
}

export const PENDING = 'pending';
export const PAUSED = 'paused';
export const EXHAUSTED = 'exhausted';
export const CONCURRENCY = 'concurrency';
export const COST_OVER_LIMIT = 'cost-over-limit';
export const QUOTA = 'quota';
/** The server has refused for so long that calls are given up on. */
export const REFUSED = 'refused';

/** Stands for the declared limits where a budget's id goes. */
export const DECLARED_ID = 'declared';

/** More calls than this at once are a backlog. */
export const SMALL_BURST = 32;
/** Refusals come back sooner than this, unless the server is overloaded. */
export const CONFIRM_MS = 500;
/** The longest that anything we merely infer goes untested. */
export const MAX_BACKOFF_MS = 30_000;

/** Timers stand still while the machine sleeps, so a long wait is looked at now and then. */
export const lookAgainMs = (waitMs: number) => Math.min(waitMs, Math.max(5000, waitMs / 200));

export const pending = (recheckMs = Infinity): Hold => ({ reason: PENDING, delayMs: 0, recheckMs });

export const holdFor = (reason: string, delayMs: number, more?: Partial<Hold>): Hold => ({
  reason,
  delayMs,
  recheckMs: delayMs || Infinity,
  ...more,
});

/** Of two holds, the one that says more about the wait. */
export function longer(a: Hold | undefined, b: Hold | undefined): Hold | undefined {
  if (!a || !b) return a ?? b;
  if (a.reason === REFUSED || b.reason === PENDING) return a;
  return b.reason === REFUSED || a.reason === PENDING || b.delayMs > a.delayMs ? b : a;
}
