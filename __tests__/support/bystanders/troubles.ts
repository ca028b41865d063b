// What goes wrong around the good calls. `fate(n, random)` picks out the bad ones, and `server()` makes a limit for them all.
import { ietf } from '../../../examples/servers/apis.js';
import { fixedWindow, tokenBucket } from '../../../examples/servers/limiters.js';
import { ok, refuse, silent } from '../network.js';

const saying = (retryAfter) => (retryAfter ? `Retry-After ${retryAfter}` : 'bare');
const refusal = (retryAfter) => refuse(retryAfter ? { 'retry-after': retryAfter } : {});

export const none = { name: 'none' };

export const hugeLimit = { name: 'a huge stated limit', server: () => ietf(1e7, 3_600_000) };

export const longPolls = {
  name: 'long polls',
  fate: (n, random) => (n === 0 || random() < 0.1) && { route: '/events', serviceMs: 30_000 },
};

export const failingRoute = {
  name: 'one route answers 503',
  fate: (n, random) =>
    (n === 0 || random() < 0.3) && { route: '/recs', answer: { ...ok(), status: 503 }, forMs: Infinity },
};

/** A share of the calls meet a lock, which lasts 300 ms. */
export const forAMoment = (share, retryAfter?) => ({
  name: `${100 * share}% refused for a moment, ${saying(retryAfter)}`,
  refuses: true,
  fate: (_, random) => random() < share && { answer: refusal(retryAfter), forMs: 300 },
});

export const forGood = (share, retryAfter?) => ({
  name: `${100 * share}% refused for good, ${saying(retryAfter)}`,
  refuses: true,
  fate: (_, random) => random() < share && { answer: refusal(retryAfter), forMs: Infinity },
});

export const atTheFront = (count, retryAfter?) => ({
  name: `the first ${count} refused for good, ${saying(retryAfter)}`,
  refuses: true,
  fate: (n) => n < count && { answer: refusal(retryAfter), forMs: Infinity },
});

/** Trouble for every call, which ends after `seconds`. */
const lasting = (name, seconds, server) => ({
  name: `${name} for ${seconds} s`,
  endsMs: 1000 * seconds,
  server(api = server()) {
    return (call, now) => (performance.now() < 1000 * seconds ? api(call, now) : ok());
  },
});

export const limitThatLifts = (perSecond, seconds) =>
  lasting(`a limit of ${perSecond} a second`, seconds, () => silent(tokenBucket(perSecond, 1000)));

export const outage = (seconds) => lasting('nothing but refusals', seconds, () => () => refuse());

const LIMITS = {
  'a silent bucket': (perSecond) => silent(tokenBucket(perSecond, 1000)),
  'a window with Retry-After': (perSecond) => silent(fixedWindow(5 * perSecond, 5000), true),
  'a stated window': (perSecond) => ietf(5 * perSecond, 5000),
};

/** The same trouble, under each kind of real limit. */
export const underLimits = (trouble, perSecond) =>
  Object.entries(LIMITS).map(([name, server]) => ({
    ...trouble,
    name: `${trouble.name}, under ${name}`,
    limited: true,
    server: () => server(perSecond),
  }));
