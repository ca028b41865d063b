// Stand-ins for rate-limiting middleware whose counting or resets differ from the matrix's.
import { ietf, seconds } from '../../examples/servers/apis.js';
import { fixedWindow, slidingWindow, tokenBucket } from '../../examples/servers/limiters.js';
import { ok, refuse } from './network.js';

export const trio = (limit, remaining, reset?) => ({
  'x-ratelimit-limit': limit,
  'x-ratelimit-remaining': remaining,
  ...(reset !== undefined && { 'x-ratelimit-reset': reset }),
});

/** Flask-Limiter: the reset is the second after the budget is full again, and every answer has Retry-After. */
export function flask(max, windowMs, strategy) {
  const count = (strategy === 'moving' ? slidingWindow : fixedWindow)(max, windowMs);
  return (_, now) => {
    const { allowed, remaining, fullMs } = count(now);
    const reset = Math.floor((now + fullMs) / 1000) + 1;
    return (allowed ? ok : refuse)({
      ...trio(max, remaining, reset),
      'retry-after': Math.floor(reset - now / 1000),
      date: new Date(now).toUTCString(),
    });
  };
}

/** @nestjs/throttler: a sliding log whose resets are a fixed window's. A refusal shuts it for a window. */
export function nest(max, windowMs) {
  let [count, endsAt, shutUntil] = [slidingWindow(max, windowMs), 0, 0];
  return (_, now) => {
    if (now < shutUntil) return refuse({ 'retry-after': seconds(shutUntil - now) });
    if (now >= endsAt) endsAt = now + windowMs;
    const { allowed, remaining } = count(now);
    if (allowed) return ok(trio(max, remaining, seconds(endsAt - now)));
    [count, shutUntil] = [slidingWindow(max, windowMs), now + windowMs];
    return refuse({ 'retry-after': seconds(windowMs) });
  };
}

/** A weighted window that does not round the window before down, and whose Retry-After is the rest of the window. */
export function strictlyWeighted(max, windowMs) {
  let [index, before, used] = [-Infinity, 0, 0];
  return (_, now) => {
    const current = Math.floor(now / windowMs);
    if (current > index) [index, before, used] = [current, current === index + 1 ? used : 0, 0];
    const resetMs = (index + 1) * windowMs - now;
    const room = max - used - 1 - (before * resetMs) / windowMs;
    if (room < 0) return refuse({ ...trio(max, 0, seconds(resetMs)), 'retry-after': seconds(resetMs) });
    used++;
    return ok(trio(max, Math.floor(room), seconds(resetMs)));
  };
}

/** A bucket whose reset is the time until it is full. */
export function bucket(max, refillMs) {
  const count = tokenBucket(max, refillMs);
  return (_, now) => {
    const { allowed, remaining, fullMs, retryMs } = count(now);
    const headers = trio(max, remaining, seconds(fullMs));
    return allowed ? ok(headers) : refuse({ ...headers, 'retry-after': seconds(retryMs) });
  };
}

/** Two IETF policies: `max` in a window, and twice that in three. */
export function stacked(max, windowMs) {
  const policies = [ietf(2 * max, 3 * windowMs), ietf(max, windowMs)];
  return (call, now) => {
    const answers = policies.map((policy) => policy(call, now));
    const joined = (field) =>
      answers.map(({ headers }, n) => String(headers[field]).replace('default', `p${n}`)).join(', ');
    const headers = { ratelimit: joined('ratelimit'), 'ratelimit-policy': joined('ratelimit-policy') };
    return answers.some(({ refused }) => refused) ? refuse(headers) : ok(headers);
  };
}
