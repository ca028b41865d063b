/** One limit, as a server reported it. What the server did not say is `undefined`, never 0. */
export interface RateLimitInfo {
  /** The server's name for the policy or bucket, or `'default'`. */
  policyName: string;
  /** Units left. */
  remaining: number;
  /** What is counted: `'requests'`, `'tokens'`, `'content-bytes'`, `'concurrent-requests'` and so on. */
  quotaUnit: string;
  /** Units allowed in one window. */
  quota?: number;
  /** Seconds until more units are available or, with `refillPerSecond`, until all are. */
  resetSeconds?: number;
  /** Length of the window. */
  windowSeconds?: number;
  /** The IETF `pk` parameter, in base64. */
  partitionKey?: string;
  /** `remaining / quota`, from 0 to 1. */
  remainingPercentage?: number;
  /** Units regained each second, for a bucket that refills continuously. */
  refillPerSecond?: number;
  /** Set when the server keeps separate limits for separate endpoints, and named this one. */
  bucket?: string;
}

/** All that one response says about rate limits. */
export interface ParsedRateLimits {
  /** Each limit that states what is left of it. */
  limits: RateLimitInfo[];
  /** The pause that a refusal asks for. */
  retryAfterSeconds?: number;
}

export const REQUESTS = 'requests';
export const CONCURRENT = 'concurrent-requests';
export const UNNAMED = 'default';

/** Fills in what can be derived. Every `RateLimitInfo` is made here, so all have one shape. */
export function limitInfo(known: Partial<RateLimitInfo>, remaining: number): RateLimitInfo {
  const { quota } = known;
  return {
    policyName: known.policyName ?? UNNAMED,
    remaining,
    quotaUnit: known.quotaUnit ?? REQUESTS,
    quota,
    resetSeconds: known.resetSeconds,
    windowSeconds: known.windowSeconds,
    partitionKey: known.partitionKey,
    remainingPercentage: quota ? Math.min(1, remaining / quota) : undefined,
    refillPerSecond: known.refillPerSecond,
    bucket: known.bucket,
  };
}

/** The limit nearest to empty: by share where quotas are known, then by count. */
export function tightest<T extends { remaining: number }>(
  limits: T[],
  quotaOf: (limit: T) => number | undefined,
): T | undefined {
  if (limits.length < 2) return limits[0];
  const share = (limit: T) => limit.remaining && limit.remaining / (quotaOf(limit) || limit.remaining);
  return limits.reduce<T | undefined>(
    (best, limit) =>
      best && (share(best) - share(limit) || best.remaining - limit.remaining) <= 0 ? best : limit,
    undefined,
  );
}
