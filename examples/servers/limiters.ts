// The ways in which servers count. The time is an argument, so they run on real and on fake clocks.

export interface Verdict {
  allowed: boolean;
  remaining: number;
  /** Until more is available; for a token bucket, until it is full. */
  resetMs: number;
  /** Until this cost would be allowed. */
  retryMs: number;
}

export type Limiter = (now: number, cost?: number) => Verdict;

/** A window opens with its first request or, if `aligned`, on the clock. */
export function fixedWindow(max: number, windowMs: number, aligned = false): Limiter {
  let used = 0;
  let end = -Infinity;
  return (now, cost = 1) => {
    if (now >= end) [used, end] = [0, now + windowMs - (aligned ? now % windowMs : 0)];
    const allowed = used + cost <= max;
    if (allowed) used += cost;
    return { allowed, remaining: max - used, resetMs: end - now, retryMs: end - now };
  };
}

export function slidingWindow(max: number, windowMs: number): Limiter {
  const times: number[] = [];
  return (now) => {
    while (times[0] <= now - windowMs) times.shift();
    const allowed = times.length < max;
    if (allowed) times.push(now);
    const resetMs = times[0] + windowMs - now;
    return { allowed, remaining: max - times.length, resetMs, retryMs: resetMs };
  };
}

/** Starts full, and refills from empty in `refillMs`. */
export function tokenBucket(max: number, refillMs: number): Limiter {
  let level = max;
  let last = Infinity;
  return (now, cost = 1) => {
    level = Math.min(max, level + (Math.max(0, now - last) * max) / refillMs);
    last = now;
    const allowed = level + 1e-9 >= cost;
    if (allowed) level = Math.max(0, level - cost);
    const until = (amount: number) => ((amount - level) * refillMs) / max;
    return { allowed, remaining: Math.floor(level), resetMs: until(max), retryMs: until(cost) };
  };
}
