// The servers of the matrix: a way of counting, and what is said of it.
import { seconds } from '../../../examples/servers/apis.js';
import {
  fixedWindow,
  penalised,
  slidingWindow,
  tokenBucket,
  weightedWindow,
} from '../../../examples/servers/limiters.js';

export const COUNTING = {
  'fixed window': (max, ms) => fixedWindow(max, ms),
  'fixed window on the clock': (max, ms) => fixedWindow(max, ms, true),
  'sliding log': slidingWindow,
  'weighted window': (max, ms) => weightedWindow(max, ms),
  'weighted window, counting refusals': (max, ms) => weightedWindow(max, ms, true),
  'token bucket': tokenBucket,
  penalty: (max, ms) => penalised(fixedWindow(max, ms), 2 * ms),
};

const retryAfter = ({ allowed, retryMs }) => (allowed ? {} : { 'retry-after': seconds(retryMs) });
const counts = (reset) => (verdict, max, now) => ({
  'x-ratelimit-limit': max,
  'x-ratelimit-remaining': verdict.remaining,
  ...(reset && { 'x-ratelimit-reset': reset(verdict, now) }),
  ...retryAfter(verdict),
});

export const SILENT = { nothing: () => ({}), 'Retry-After': retryAfter };

export const STATED = {
  'a delay': counts(({ resetMs }) => seconds(resetMs)),
  'an epoch, rounded up': counts(({ resetMs }, now) => seconds(now + resetMs)),
  'an epoch, rounded down': counts(({ resetMs }, now) => Math.floor((now + resetMs) / 1000)),
  'time until full': counts(({ fullMs }) => seconds(fullMs)),
  'no reset': counts(undefined),
};

export const CONCURRENCY = 'concurrency cap';

/** A function of the time that a call arrives and of how long it would be served, which gives the status and headers. */
export function serverFor({ server, says, max, windowMs }) {
  const count = server === CONCURRENCY ? slots(max) : COUNTING[server](max, windowMs);
  const say = SILENT[says] ?? STATED[says];
  return (now, serviceMs) => {
    const verdict = count(now, 1, serviceMs);
    return { status: verdict.allowed ? 200 : 429, headers: say(verdict, max, now) };
  };
}

function slots(max) {
  let ends = [];
  return (now, _, serviceMs) => {
    ends = ends.filter((end) => end > now);
    const allowed = ends.length < max;
    if (allowed) ends.push(now + serviceMs);
    return { allowed, retryMs: 1000 };
  };
}
