import { noThrottle, RateLimitExceededError } from '../../src/index.js';
import { harness, HOST, ietf, tick, useFakeTime } from '../support/harness.js';

useFakeTime();
const DAY = 86_400_000;
/** Without the soft delay, so that only admission is seen. */
const bare = (options = {}, auto?) =>
  harness({ throttlingAlgorithm: { evaluate: () => noThrottle }, ...options }, auto);

describe('a budget', () => {
  test('of 2 left of 100 lets two more go before the reset', async () => {
    const { burst, sent } = harness({}, (_, n) => [
      ietf(2 - n, 60 - Math.floor((performance.now() - sent[0].at) / 1000), 100),
    ]);
    await burst(10);
    await tick(59_999);
    expect(sent).toHaveLength(3);
  });

  test('stays at 1 when that answer overtakes an older one with 4', async () => {
    const { learn, burst, sent, limiter } = bare();
    await learn(ietf(5, 60));
    await burst(2);
    await sent[2].answer(ietf(1, 60));
    await sent[1].answer(ietf(4, 60));
    expect(limiter.getState(HOST).limits[0].remaining).toBe(1);
    await burst(3);
    expect(sent).toHaveLength(4);
  });

  test('rises on an answer to a request sent after the last report', async () => {
    const { learn, burst, sent } = bare();
    await learn(ietf(1, 60));
    await burst(5);
    await sent[1].answer(ietf(3, 60));
    expect(sent).toHaveLength(5);
  });

  test('keeps a request that got no answer subtracted', async () => {
    const { learn, burst, sent } = bare();
    await learn(ietf(2, 60));
    await burst(5);
    await sent[1].fail();
    await sent[2].answer({}, 502);
    expect(sent).toHaveLength(3);
  });

  test('holds a request on each of its limits', async () => {
    const { learn, burst, sent } = bare();
    await learn({ ratelimit: '"second";r=9;t=1, "hour";r=1;t=3000' });
    await burst(5);
    await sent[1].answer({ ratelimit: '"second";r=8;t=1, "hour";r=0;t=3000' });
    await tick(2_999_000);
    expect(sent).toHaveLength(2);
  });

  test('resets at the earliest of the rounded-up times', async () => {
    const { learn, burst, sent } = bare();
    await learn(ietf(1, 10));
    await tick(900);
    await learn(ietf(0, 10));
    await burst(1);
    await tick(9100);
    expect(sent).toHaveLength(3);
  });

  test('follows a reset that the server moves later', async () => {
    const { learn, burst, sent } = bare();
    await learn(ietf(1, 10, 2));
    await tick(9500);
    await learn(ietf(0, 10, 2));
    await burst(1);
    await tick(9999);
    expect(sent).toHaveLength(2);
  });

  test('is not emptied by a slow answer from the window before', async () => {
    const { learn, burst, sent } = bare();
    await learn(ietf(1, 10, 10));
    await burst(1);
    await tick(10_000);
    await learn(ietf(9, 10, 10));
    await sent[1].answer(ietf(0, 10, 10));
    await burst(8);
    expect(sent).toHaveLength(11);
  });

  test('is not moved by a step of the system clock', async () => {
    const { learn, burst, sent } = bare();
    await learn(ietf(0, 10));
    jest.setSystemTime(Date.now() + DAY);
    await burst(1);
    await tick(9999);
    expect(sent).toHaveLength(1);
    await tick(1);
    expect(sent).toHaveLength(2);
  });

  test('of concurrent requests is a cap, not a rate', async () => {
    const headers = { ratelimit: '"slots";r=2', 'ratelimit-policy': '"slots";q=3;qu="concurrent-requests"' };
    const { learn, burst, sent } = bare();
    await learn(headers);
    await burst(9);
    expect(sent).toHaveLength(4);
    for (const i of [1, 2, 3]) await sent[i].answer({ ...headers, ratelimit: '"slots";r=0' });
    expect(sent).toHaveLength(7);
  });

  test('is forgotten once a route stops reporting it', async () => {
    const { learn, burst, sent } = bare();
    await learn(ietf(0, 1, 2));
    await tick(1000);
    await learn({});
    await burst(8);
    expect(sent).toHaveLength(10);
  });
});

describe('probing', () => {
  test.each([
    [32, 32],
    [33, 9],
  ])('sends one of %d requests to a cold key, and %d by its answer', async (calls, total) => {
    const { burst, sent } = bare();
    await burst(calls);
    expect(sent).toHaveLength(1);
    await sent[0].answer(ietf(999, 60, 1000));
    expect(sent).toHaveLength(total);
  });

  test.each([
    ['none', {}, 20],
    ['one', ietf(99, 60), 1],
  ])('a new credential is needed only where the host has stated a limit: %s', async (_, headers, total) => {
    const { learn, burst, sent } = bare();
    await learn(headers);
    await burst(20, '/items', { headers: { Authorization: 'Bearer new' } });
    expect(sent).toHaveLength(1 + total);
  });

  test('sends coldStartBurst at first', async () => {
    const { burst, sent } = bare({ coldStartBurst: 4 });
    await burst(20);
    expect(sent).toHaveLength(4);
  });

  test.each([
    ['a fifth of a call', {}, 18],
    ['a whole call under a stated budget', ietf(900, 60), 25],
  ])('lets each answer add %s to the eight that follow the first', async (_, headers, total) => {
    const { burst, sent } = bare();
    await burst(50);
    for (let n = 0; n < 9; n++) await sent[n].answer(headers);
    expect(sent).toHaveLength(total);
  });

  test('is ended by a 502, which holds no one', async () => {
    const { burst, sent } = bare();
    await burst(20);
    await sent[0].answer({}, 502);
    expect(sent).toHaveLength(20);
  });

  test('spreads a new window evenly while no answer comes, and never past its quota', async () => {
    const { learn, burst, sent } = bare();
    await learn(ietf(0, 5, 6));
    await burst(20);
    await tick(9900);
    const times = sent.slice(1).map(({ at }) => at - sent[1].at);
    expect(times.map((ms) => Math.round(ms / (5000 / 6)))).toEqual([0, 1, 2, 3, 4, 5]);
  });

  test('after a reset trusts the answer, which may be that one unit was freed', async () => {
    const { learn, burst, sent } = bare();
    await learn(ietf(0, 5, 10));
    await burst(20);
    await tick(5000);
    await sent[1].answer(ietf(0, 3, 10));
    await tick(2999);
    expect(sent).toHaveLength(2);
  });
});

describe('a refusal', () => {
  test('with Retry-After 60 on three calls stops a backlog for 60 s, whatever late successes say', async () => {
    const { learn, get, sent } = bare({ maxConcurrent: 4 });
    await learn(ietf(99, 5));
    for (let n = 0; n < 20; n++) get(`/items/${n}`);
    await tick();
    for (const n of [1, 2, 3]) await sent[n].answer({ 'retry-after': '60' }, 429);
    await sent[4].answer(ietf(97, 5));
    // Two calls check that so long a pause is meant for all.
    for (const n of [5, 6]) await sent[n].answer({ 'retry-after': '60' }, 429);
    await tick(59_999);
    expect(sent).toHaveLength(7);
    await tick(1);
    expect(sent).toHaveLength(8);
  });

  test.each([429, 503, 529, 403, 418, 408])(
    "with Retry-After on a %d holds its route's other calls for 3 s, and no other route",
    async (status) => {
      const { learn, burst, sent } = bare();
      await learn({ 'retry-after': '5' }, status, '/items/1');
      for (const url of ['/items/2', '/other']) await burst(1, url);
      await tick(3000);
      expect(sent.map(({ url, at }) => [url, at - sent[0].at])).toEqual([
        ['/items/1', 0],
        ['/other', 0],
        ['/items/2', 3000],
      ]);
    },
  );

  test.each([403, 503])('is not a plain %d', async (status) => {
    const { learn, burst, sent } = bare();
    await learn(ietf(9, 60), status);
    await burst(5);
    expect(sent).toHaveLength(6);
  });

  test("'s Retry-After outranks the reset", async () => {
    const { learn, burst, sent } = bare();
    await learn({ ...ietf(0, 60), 'retry-after': '2' }, 429);
    await burst(5);
    await tick(2000);
    expect(sent).toHaveLength(2);
  });

  test.each([
    ['a 429 whose headers CORS hides', {}, 429],
    [
      "Azure's -1, -1 and 0",
      {
        'x-ratelimit-limit-tokens': '-1',
        'x-ratelimit-remaining-tokens': '-1',
        'x-ratelimit-reset-tokens': '0',
      },
      429,
    ],
    ['Retry-After 0', { 'retry-after': '0' }, 429],
  ])('backs off with jitter, one probe at a time, on %s', async (_, headers, status) => {
    const { burst, sent } = bare({}, () => [headers, status]);
    await burst(10);
    await tick(170_000);
    const probes = sent.slice(-9).map(({ at }) => at);
    const gaps = probes.slice(1).map((at, n) => at - probes[n]);
    // Each gap is as long as all before it, and so twice the last.
    const shares = gaps.slice(1, 4).map((gap, n) => gap / gaps[n] / 2);
    expect(Math.min(...shares)).toBeGreaterThan(0.9);
    expect(Math.max(...shares)).toBeLessThan(1.2);
    expect(new Set(shares).size).toBe(3);
    expect(gaps.at(-1)).toBe(30_000);
  });

  test('of a whole burst is one refusal, and so a short pause', async () => {
    const { learn, burst, sent } = bare();
    await learn({});
    await burst(8);
    for (const each of sent.slice(1)) await each.answer({}, 429).then(() => tick(20));
    await tick(450);
    expect(sent).toHaveLength(10);
  });

  test("does not stall on Azure's -1 in a success", async () => {
    const { burst, sent } = bare({}, () => [
      { 'x-ratelimit-limit-tokens': '-1', 'x-ratelimit-remaining-tokens': '-1' },
    ]);
    await burst(10);
    expect(sent).toHaveLength(10);
  });

  test('with a quota of 0 pauses until its reset, and teaches no size', async () => {
    const { learn, burst, sent, limiter } = bare();
    await learn({ 'x-rate-limit-limit': '0', 'x-rate-limit-remaining': '0', 'x-rate-limit-reset': '3' }, 429);
    await burst(2);
    await tick(2999);
    expect([sent.length, limiter.getState().limits]).toEqual([1, []]);
    await tick(1);
    expect(sent.length).toBeGreaterThan(1);
  });

  test.each([
    ['WeChat', { errcode: 45009 }, ({ data }) => data.errcode === 45009 && { retryAfterMs: 30_000 }, 30_000],
    [
      'GraphQL',
      { errors: [{ type: 'RATE_LIMITED' }] },
      ({ data }) => data.errors?.[0].type === 'RATE_LIMITED',
      250,
    ],
  ])(
    'in a 200 body from %s holds its repeats through isRateLimited',
    async (_, body, isRateLimited, pauseMs) => {
      const { burst, sent } = bare({ isRateLimited, resend: false });
      const [call] = await burst(5);
      await sent[0].answer({}, 200, JSON.stringify(body));
      await tick(pauseMs - 1);
      expect([call.value.data, sent.length]).toEqual([body, 1]);
      await tick(600);
      expect(sent.length).toBeGreaterThan(1);
    },
  );
});

describe('a long wait', () => {
  test.each([
    ['window', ietf(0, 30 * 86_400), 200],
    ['Retry-After', { 'retry-after': `${30 * 86_400}` }, 429],
  ])('of a 30-day %s overflows no timer', async (_, headers, status) => {
    const { learn, burst, sent } = bare({ maxPauseMs: Infinity, maxWaitMs: 31 * DAY });
    await learn(headers, status);
    const [call] = await burst(1);
    await tick(30 * DAY - 1);
    expect([sent.length, call.settled]).toEqual([1, false]);
    await tick(1);
    expect(sent.length).toBeGreaterThan(1);
  });

  test.each([
    ['window', ietf(0, 86_400), 200],
    ['Retry-After for the whole key', { 'retry-after': '86400', 'x-ratelimit-global': 'true' }, 429],
  ])(
    'past maxPauseMs, from a %s, rejects the backlog at once, and the key is probed again later',
    async (_, headers, status) => {
      const { burst, sent } = bare();
      const [, ...rest] = await burst(3);
      await sent[0].answer(headers, status);
      for (const { error } of rest)
        expect(error).toMatchObject({ reason: 'max-pause', retryAt: new Date(Date.now() + DAY) });
      await tick(65 * 60_000);
      await burst(3);
      expect(sent).toHaveLength(2);
    },
  );

  test('of 3 h, when the caller allows 5 s, is an immediate error with retryAt', async () => {
    const { learn, burst } = bare({ maxPauseMs: Infinity });
    await learn(ietf(0, 10_800));
    await burst(1);
    const [{ error }] = await burst(1, '/items', { rateLimit: { maxWaitMs: 5000 } });
    expect(error).toBeInstanceOf(RateLimitExceededError);
    expect(error).toMatchObject({
      code: 'ERR_RATE_LIMIT_EXCEEDED',
      reason: 'max-wait',
      retryAt: new Date(Date.now() + 10_800_000),
    });
  });
});
