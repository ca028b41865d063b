// The ways in which servers count. The time is an argument, so they run on real and on fake clocks.

export interface Verdict {
  allowed: boolean;
  remaining: number;
  /** Until the window ends, or else until more is available. */
  resetMs: number;
  /** Until all is available. */
  fullMs: number;
  /** Until another call would be allowed; 0 or less if one is now. */
  retryMs: number;
}

/** A cost of 0 only looks. */
export type Limiter = (now: number, cost?: number) => Verdict;

/** A window opens with its first request or, if `aligned`, on the clock. */
export function fixedWindow(max: number, windowMs: number, aligned = false): Limiter {
  let used = 0;
  let end = -Infinity;
  return (now, cost = 1) => {
    if (now >= end) [used, end] = [0, now + windowMs - (aligned ? now % windowMs : 0)];
    const allowed = used + cost <= max;
    if (allowed) used += cost;
    const resetMs = end - now;
    return { allowed, remaining: max - used, resetMs, fullMs: resetMs, retryMs: used < max ? 0 : resetMs };
  };
}

export function slidingWindow(max: number, windowMs: number): Limiter {
  const times: number[] = [];
  return (now, cost = 1) => {
    while (times[0] <= now - windowMs) times.shift();
    const allowed = times.length < max;
    if (allowed && cost) times.push(now);
    const [resetMs, fullMs] = [times[0], times.at(-1)].map((time = now) => time + windowMs - now);
    return {
      allowed,
      remaining: max - times.length,
      resetMs,
      fullMs,
      retryMs: times.length < max ? 0 : resetMs,
    };
  };
}

/** Windows on the clock, where the one before counts for the share of it that is still within `windowMs`. */
export function weightedWindow(max: number, windowMs: number, countsRefusals = false): Limiter {
  let [index, before, used] = [-Infinity, 0, 0];
  return (now, cost = 1) => {
    const current = Math.floor(now / windowMs);
    if (current > index) [index, before, used] = [current, current === index + 1 ? used : 0, 0];
    const resetMs = (index + 1) * windowMs - now;
    const carried = Math.floor((before * resetMs) / windowMs);
    const allowed = carried + used < max;
    if (allowed || countsRefusals) used += cost;
    const retryMs =
      used < max ? resetMs - ((max - used) / before) * windowMs : resetMs + (1 - max / used) * windowMs;
    const remaining = Math.max(0, max - carried - used);
    return {
      allowed,
      remaining,
      resetMs,
      fullMs: resetMs + windowMs,
      retryMs: remaining ? 0 : retryMs + 0.01,
    };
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
    const remaining = Math.floor(level);
    return { allowed, remaining, resetMs: until(remaining + 1), fullMs: until(max), retryMs: until(1) };
  };
}

/** After a refusal, refuses everything for `penaltyMs`. */
export function penalised(limiter: Limiter, penaltyMs: number): Limiter {
  let end = -Infinity;
  return (now, cost = 1) => {
    if (now >= end) {
      const verdict = limiter(now, cost);
      if (verdict.allowed) return verdict;
      end = now + penaltyMs;
    }
    return { allowed: false, remaining: 0, resetMs: end - now, fullMs: end - now, retryMs: end - now };
  };
}
