import axiosRetry from 'axios-retry';
import { Readable } from 'node:stream';
import { RateLimitExceededError } from '../../src/index.js';
import { harness, ietf, tick, track, useFakeTime } from '../support/harness.js';

useFakeTime();
const LATER = { 'retry-after': '5' };
/** Refuses the first attempt, and accepts the rest. */
const once =
  (status = 429, headers = LATER, body?) =>
  (_, n) =>
    n ? [] : [headers, status, body];
const flag = (verdict) => ({ isRateLimited: ({ data }) => data.busy && verdict });

describe('a refused call', () => {
  test.each([
    ['a 429 of a POST', 'post', once(), {}],
    ['a 403 with Retry-After', 'post', once(403), {}],
    ['a 403 with an empty budget', 'post', once(403, ietf(0, 5, 10)), {}],
    ['a 418', 'post', once(418), {}],
    ...[503, 529, 408].map((status) => [`a ${status} of a PUT`, 'put', once(status), {}]),
    ['a flagged 200 of a GET', 'get', once(200, {}, { busy: true }), flag(true)],
    [
      'a flagged 200 of a POST, if the hook says so',
      'post',
      once(200, {}, { busy: true }),
      flag({ resend: true }),
    ],
  ])('is sent again after %s', async (_, method, auto, options) => {
    const { api } = harness(options, auto);
    const call = track(api.request({ method, url: '/items' }));
    await tick(5000);
    expect(call.value).toMatchObject({ status: 200, data: {}, throttling: { attempts: 2 } });
  });

  test.each([
    ['a 503 of a POST', { method: 'post' }, once(503), {}],
    ['a 503 with no Retry-After', {}, once(503, {}), {}],
    ['a 403 that is no rate refusal', {}, once(403, ietf(5, 5, 10)), {}],
    ['a flagged 200 of a POST', { method: 'post' }, once(200, {}, { busy: true }), flag(true)],
    [
      'a refusal that the hook says not to resend',
      {},
      once(429, {}, { busy: true }),
      flag({ resend: false }),
    ],
    ['a final refusal', {}, once(429, {}, { busy: true }), flag({ final: true })],
    ['a 429 of a stream', { method: 'post', data: Readable.from(['a']) }, once(), {}],
    ['resend: false', {}, once(), { resend: false }],
    ['resend: false on the request', { rateLimit: { resend: false } }, once(), {}],
    ['rateLimit: false', { rateLimit: false }, once(), {}],
    ['enableProactiveThrottling: false', {}, once(), { enableProactiveThrottling: false }],
    ['maxWaitMs', {}, once(), { maxWaitMs: 4000 }],
    ['maxPauseMs', {}, once(), { maxPauseMs: 4000 }],
    ['a spent quota', { quotaKey: 'q' }, once(), { quotaLimits: { q: { strategy: 'daily', maxCount: 1 } } }],
  ])("gets the server's own answer at once, given %s", async (_, config, auto, options) => {
    const { api, sent, limiter } = harness(options, auto);
    const call = track(api.request({ url: '/items', ...config }));
    await tick();
    const { status, throttling } = call.value ?? call.error.response;
    expect([status, sent.length]).toEqual([auto(0, 0)[1], 1]);
    expect(throttling).toMatchObject({ waitedMs: 0, attempts: 1 });
    expect(limiter.getState()).toMatchObject({ inFlight: 0, queued: 0 });
  });

  test('is sent again if the request asks, though the limiter does not', async () => {
    const { get } = harness({ resend: false }, once());
    const call = get('/items', { rateLimit: { resend: true } });
    await tick(5000);
    expect(call.value.throttling).toEqual({ waitedMs: 5000, attempts: 2 });
  });

  test('rejects with what onThrottling throws', async () => {
    const error = new RateLimitExceededError('not now');
    const [call] = await harness({ onThrottling: () => Promise.reject(error) }, once()).burst(1);
    expect(call.error).toBe(error);
  });

  test('can be cancelled while it waits to go again', async () => {
    const controller = new AbortController();
    const [call] = await harness({}, once()).burst(1, '/items', { signal: controller.signal });
    controller.abort();
    await tick();
    expect([call.error.code, jest.getTimerCount()]).toEqual(['ERR_CANCELED', 0]);
  });

  test('passes beforeSend and counts as a request each time, and gets its tokens back', async () => {
    const beforeSend = jest.fn();
    const q = [
      { strategy: 'daily', maxCount: 9 },
      { strategy: 'daily', maxCount: 100, unit: 'tokens' },
    ];
    const { get, limiter } = harness(
      { beforeSend, quotaLimits: { q }, limits: [{ max: 100, perMs: 60_000, unit: 'tokens' }] },
      once(),
    );
    const call = get('/items', { quotaKey: 'q', quotaCost: { tokens: 70 } });
    await tick(5000);
    const used = (await limiter.getQuota('q')).limits.map(({ used }) => used);
    expect([call.value.status, beforeSend.mock.calls.length, used]).toEqual([200, 2, [2, 70]]);
  });

  test('lets other calls go before its own wait is over', async () => {
    const { burst, sent } = harness({}, once());
    for (const url of ['/items/1', '/items/2', '/items/3']) await burst(1, url);
    await tick(5000);
    expect(sent.map(({ url }) => url.at(-1)).join('')).toBe('1231');
  });
});

test("a wait in the queue uses up none of axios-retry's timeout", async () => {
  const { api, sent, learn } = harness();
  axiosRetry(api);
  await learn(ietf(0, 3));
  track(api.get('/items', { timeout: 2000 }));
  await tick(3000);
  await sent[1].answer(ietf(9, 60), 503);
  await tick(10);
  expect(sent[2].config.timeout).toBe(2000);
});

test('a body that is not JSON under strict parsing fails as it does in bare axios', async () => {
  const config = { responseType: 'json', transitional: { silentJSONParsing: false } };
  const { api, limiter } = harness({ onRateLimitInfo() {} }, () => [ietf(5, 60), 200, '<html>']);
  const failure = () =>
    api.get('/items', config).catch(({ status, code, response }) => [status, code, response?.data]);
  const ours = await failure();
  limiter.detach();
  expect([ours, ours[0]]).toEqual([await failure(), 200]);
});

test('a call that is aborted under maxWaitMs leaves no timer', async () => {
  const { learn, burst } = harness({ maxWaitMs: 8000 });
  await learn(ietf(0, 5));
  const controller = new AbortController();
  await burst(1, '/items', { signal: controller.signal });
  controller.abort();
  await tick();
  expect(jest.getTimerCount()).toBe(0);
});
