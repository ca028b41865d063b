import type { RateLimitInfo } from '../model/info.js';

/** Why a call may not go yet. */
export interface Hold {
  /** `'pending'` is a brief hold for an answer that is on its way, and does not count as throttling. */
  reason: string;
  /** The wait that is known to lie ahead. It is 0 when it depends on an answer. */
  delayMs: number;
  /** When to look again, if no answer comes first. */
  recheckMs: number;
  /** The limit that is short. Later calls that need it may not overtake this one. */
  id?: string;
  rateLimitInfo?: RateLimitInfo;
}

export const PENDING = 'pending';
export const PAUSED = 'paused';
export const EXHAUSTED = 'exhausted';
export const CONCURRENCY = 'concurrency';
export const COST_OVER_LIMIT = 'cost-over-limit';

/** Stands for the declared limits where a budget's id goes. */
export const DECLARED_ID = 'declared';

export const pending = (recheckMs = Infinity): Hold => ({ reason: PENDING, delayMs: 0, recheckMs });

export const holdFor = (
  reason: string,
  delayMs: number,
  rateLimitInfo?: RateLimitInfo,
  id?: string,
): Hold => ({
  reason,
  delayMs,
  recheckMs: delayMs || Infinity,
  rateLimitInfo,
  id,
});

/** Of two holds, the one that says more about the wait. */
export function longer(a: Hold | undefined, b: Hold | undefined): Hold | undefined {
  return !a || (b && (b.delayMs > a.delayMs || (a.reason === PENDING && b.reason !== PENDING))) ? b : a;
}

/** The wait after `strikes` earlier failures in a row: half a second, doubling up to a minute, plus up to half again. */
export const backoff = (strikes: number, jitter: number) =>
  Math.min(500 * 2 ** strikes, 60_000) * (1 + jitter / 2);
