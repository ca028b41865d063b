import axios from 'axios';
import { getEventListeners } from 'node:events';
import { RateLimitExceededError } from '../../src/index.js';
import { harness, HOST, ietf, tick, track, useFakeTime } from '../support/harness.js';

useFakeTime();
const quotaLimits = { q: { strategy: 'daily', maxCount: 100 } };

describe('order', () => {
  test('an urgent call goes ahead of 100 that wait', async () => {
    const { learn, burst, sent } = harness();
    await learn(ietf(0, 5));
    await burst(100);
    await burst(1, '/urgent', { rateLimit: { priority: 1 } });
    await tick(5000);
    expect(sent[1].url).toBe('/urgent');
  });

  test('equals go first come, first served, across keys too', async () => {
    const { get, sent } = harness({ maxConcurrent: 1 }, () => []);
    const urls = ['/a', 'https://other.test/b', '/c', '/a', 'https://other.test/e'];
    urls.forEach((url) => get(url));
    await tick();
    expect(sent.map(({ url }) => url)).toEqual(urls);
  });

  test('a blocked key holds neither another key nor a slot of maxConcurrent', async () => {
    const { learn, burst, sent } = harness({ maxConcurrent: 1 });
    await learn(ietf(0, 60));
    await burst(5);
    await burst(1, 'https://other.test/');
    expect(sent.at(-1).url).toBe('https://other.test/');
  });

  test('rateLimit: false skips the wait, and is still counted and read', async () => {
    const { learn, limiter } = harness({ quotaLimits });
    await learn(ietf(0, 60));
    const call = await learn(ietf(7, 60), 200, '/items', { rateLimit: false, quotaKey: 'q' });
    expect([
      call.value.rateLimit.remaining,
      limiter.getState().limits[0].remaining,
      (await limiter.getQuota('q')).used,
    ]).toEqual([7, 7, 1]);
  });
});

describe('cancelling', () => {
  test.each([
    [
      'signal',
      (controller = new AbortController()) => [{ signal: controller.signal }, () => controller.abort()],
    ],
    [
      'cancelToken',
      (source = axios.CancelToken.source()) => [{ cancelToken: source.token }, () => source.cancel()],
    ],
  ])('a queued call by its %s rejects it now, and charges nothing', async (_, create) => {
    const { learn, burst, sent, limiter } = harness({ quotaLimits });
    const [config, cancel] = create();
    await learn(ietf(0, 60));
    const calls = await burst(3, '/items', { ...config, quotaKey: 'q' });
    cancel();
    await tick();
    expect(calls.map(({ error }) => axios.isCancel(error))).toEqual([true, true, true]);
    expect([
      sent.length,
      limiter.getState().queued,
      (await limiter.getQuota('q')).used,
      jest.getTimerCount(),
    ]).toEqual([1, 0, 0, 0]);
  });

  test('a shared signal gets one listener', async () => {
    const { burst } = harness();
    const { signal } = new AbortController();
    await burst(50, '/items', { signal });
    expect(getEventListeners(signal, 'abort')).toHaveLength(1);
  });

  test('at any moment between its slot and the wire sends nothing, or counts it', async () => {
    for (let hops = 0; hops < 30; hops++) {
      const sentAborted = [];
      const { api, sent, limiter } = harness({ quotaLimits, maxConcurrent: 1 }, (config) => {
        if (config.signal?.aborted) sentAborted.push(hops);
      });
      const controller = new AbortController();
      track(api.get('/a'));
      track(api.get('/a', { signal: controller.signal, quotaKey: 'q' }));
      for (let i = 0; i < hops; i++) await null;
      controller.abort();
      await tick();
      expect([sentAborted, (await limiter.getQuota('q')).used]).toEqual([[], sent.length - 1]);
      expect(limiter.getState()).toMatchObject({ inFlight: 0, queued: 0 });
    }
  });
});

describe('bounds', () => {
  test('maxWaitMs ends a wait of unknown length, and frees its place', async () => {
    const { burst, sent, limiter } = harness({ maxConcurrent: 1, maxWaitMs: 300 });
    const [, call] = await burst(2);
    await tick(299);
    expect(call.settled).toBe(false);
    await tick(1);
    await sent[0].answer();
    expect([call.error.reason, sent.length, limiter.getState().queued]).toEqual(['max-wait', 1, 0]);
  });

  test('maxWaitMs 0 lets calls wait for a probe, and rejects those that would be throttled', async () => {
    const { burst, sent } = harness({ maxWaitMs: 0 });
    const calls = await burst(4);
    await sent[0].answer(ietf(2, 60));
    expect(calls.map(({ error }) => error?.reason)).toEqual([undefined, undefined, undefined, 'max-wait']);
  });

  test('maxQueued rejects the next', async () => {
    const { burst } = harness({ maxQueued: 2 });
    const calls = await burst(4);
    expect(calls.map(({ error }) => error?.reason)).toEqual([undefined, undefined, undefined, 'max-queued']);
  });

  test('onQueueBelow resolves as the queue drains', async () => {
    const { burst, sent, limiter } = harness({ maxConcurrent: 1 });
    await burst(4);
    const below = track(limiter.onQueueBelow(2));
    await sent[0].answer();
    expect(below.settled).toBe(false);
    await sent[1].answer();
    expect(below.settled).toBe(true);
  });
});

describe('onThrottling', () => {
  test('is told once of each wait, with its reason', async () => {
    const onThrottling = jest.fn();
    const { learn, burst, sent } = harness({ onThrottling });
    await learn(ietf(0, 5, 10));
    await burst(3, '/items?key=secret');
    await tick(5000);
    await sent[1].answer(ietf(0, 5, 10));
    const event = {
      delayMs: 5000,
      reason: 'exhausted',
      enforced: true,
      requestUri: `https://${HOST}/items`,
      stateKey: HOST,
    };
    expect(onThrottling.mock.calls).toEqual(
      Array(3).fill([{ ...event, rateLimitInfo: expect.objectContaining({ remaining: 0, quota: 10 }) }]),
    );
  });

  test("that throws rejects with that same error, but not during a probe's hold", async () => {
    const thrown = [];
    const onThrottling = (event) => {
      thrown.push(new RateLimitExceededError(event));
      throw thrown.at(-1);
    };
    const { burst, sent, limiter } = harness({ onThrottling, quotaLimits });
    const calls = await burst(3, '/items', { quotaKey: 'q' });
    expect(thrown).toEqual([]);
    await sent[0].answer(ietf(1, 5));
    expect(calls[2].error).toBe(thrown[0]);
    expect(thrown).toMatchObject([{ reason: 'exhausted', retryAt: new Date(Date.now() + 5000) }]);
    expect([sent.length, (await limiter.getQuota('q')).used]).toEqual([2, 2]);
  });

  test('is awaited before the request can go', async () => {
    const { learn, burst, sent } = harness({
      onThrottling: () => new Promise((resolve) => setTimeout(resolve, 3000)),
    });
    await learn(ietf(0, 1));
    await burst(1);
    await tick(2999);
    expect(sent).toHaveLength(1);
    await tick(1);
    expect(sent).toHaveLength(2);
  });

  test('does not fire for a call that only seems short while answers overtake each other', async () => {
    const onThrottling = jest.fn();
    const { learn, burst, sent } = harness({ onThrottling });
    await learn(ietf(4, 60));
    await burst(3);
    await sent[3].answer(ietf(1, 60));
    await burst(1);
    await sent[1].answer(ietf(3, 60));
    await sent[2].answer(ietf(2, 60));
    expect([sent.length, onThrottling.mock.calls]).toEqual([5, []]);
  });

  test('with proactive throttling off, hears of a wait that does not happen; declared limits still hold', async () => {
    const onThrottling = jest.fn();
    const { learn, burst, sent } = harness({
      enableProactiveThrottling: false,
      onThrottling,
      limits: [{ max: 3, perMs: 1000 }],
    });
    await learn(ietf(0, 5));
    await burst(3);
    expect(sent).toHaveLength(3);
    expect(onThrottling).toHaveBeenNthCalledWith(
      1,
      expect.objectContaining({ enforced: false, delayMs: 5000 }),
    );
  });
});

describe('beforeSend', () => {
  test('runs after the wait', async () => {
    const { learn, burst, sent } = harness({
      beforeSend: async (config) => config.headers.set('X-Signed-At', Date.now()),
    });
    await learn(ietf(0, 5));
    await burst(1);
    await tick(5000);
    expect(sent[1].config.headers.get('X-Signed-At')).toBe(String(Date.now()));
  });

  test('that throws gives the slot back, and charges nothing', async () => {
    const { burst, limiter } = harness({
      quotaLimits,
      beforeSend: () => Promise.reject(new Error('no token')),
    });
    const calls = await burst(2, '/items', { quotaKey: 'q' });
    expect(calls.map(({ error }) => error.message)).toEqual(['no token', 'no token']);
    expect([limiter.getState().inFlight, (await limiter.getQuota('q')).used]).toEqual([0, 0]);
  });

  test('that is slow does not bunch requests past a declared limit', async () => {
    const refreshed = new Promise((resolve) => setTimeout(resolve, 5000));
    const { burst, sent } = harness(
      { limits: [{ max: 2, perMs: 1000 }], enableProactiveThrottling: false, beforeSend: () => refreshed },
      () => [],
    );
    await burst(10);
    await tick(5999);
    expect(sent).toHaveLength(2);
    await tick(6000);
    expect(sent).toHaveLength(10);
  });
});

test('getState shows limits, requests in flight and queued, and the next admission', async () => {
  const { learn, burst, limiter } = harness();
  await learn(ietf(2, 30));
  await tick(10_000);
  await burst(5);
  const state = {
    stateKeys: [HOST],
    limits: [{ remaining: 0, resetSeconds: 20 }],
    inFlight: 2,
    queued: 3,
    nextAdmissionAt: new Date(Date.now() + 20_000),
  };
  expect(limiter.getState(HOST)).toMatchObject(state);
  expect(limiter.getState()).toMatchObject(state);
  expect(limiter.getState('unknown')).toEqual({
    totals: { sent: 3, refused: 0, waitedMs: 0 },
    stateKeys: [],
    limits: [],
    inFlight: 0,
    queued: 0,
    waiting: [],
    nextAdmissionAt: new Date(),
  });
});
