// Refusals as real services send them, most of which are about one call and not about a limit.
import { inspect } from 'node:util';
import { ietf } from '../../examples/servers/apis.js';
import { tokenBucket } from '../../examples/servers/limiters.js';
import { quantile } from '../support/bystanders/run.js';
import { onFakeTime, sleep } from '../support/clock.js';
import { job, network, ok, refuse, silent, simulate, stream } from '../support/network.js';

const idOf = ({ path }) => Number(path.split('/')[2]);
const refusing = (isBad, headers?) => (call) => (isBad(idOf(call), call) ? refuse(headers) : ok());
const failedIds = (errors) => errors.map(({ config }) => idOf({ path: config.url })).sort((a, b) => a - b);
const waits = (responses) => responses.map(({ throttling }) => throttling.waitedMs);
const lastSuccessAt = ({ log }) => log.findLast(({ refused }) => !refused).sentAt;
const range = (length) => Array.from({ length }, (_, n) => n);

describe('calls that are always refused', () => {
  test.each([[[0, 1, 2]], [[10, 50, 90]], [[97, 98, 99]]])('fail alone, as %j of a hundred', (bad) =>
    onFakeTime(async () => {
      const net = network(refusing((id) => bad.includes(id)));
      const api = net.client();
      const { errors } = await job(100, Infinity, (n) => api.get(`/pods/${n}`));
      expect(failedIds(errors)).toEqual(bad);
      expect(lastSuccessAt(net)).toBeLessThan(5000);
    }),
  );

  test.each([
    [25, { 'retry-after': 10 }, 60],
    [25, {}, 60],
    [300, {}, 600],
  ])('lose none of 50 good ones behind %d of them, with %j', (bad, headers, seconds) =>
    onFakeTime(async () => {
      const net = network(refusing((id) => id < bad, headers));
      const api = net.client();
      const { errors } = await job(bad + 50, Infinity, (n) => api.get(`/pods/${n}`));
      expect(failedIds(errors)).toEqual(range(bad));
      expect(lastSuccessAt(net)).toBeLessThan(1000 * seconds);
    }),
  );

  simulate('let a single worker finish the good ones within minutes', async () => {
    const api = network(refusing((id) => id % 100 === 7)).client();
    const { errors, seconds } = await job(1000, 1, (n) => api.get(`/items/${n}`));
    expect(failedIds(errors)).toEqual(range(10).map((n) => 100 * n + 7));
    expect(seconds).toBeLessThan(420);
  });

  simulate('are sent four times, in seconds, as a lone login', async () => {
    const net = network(() => refuse());
    const { errors, seconds } = await job(1, 1, () => net.client().post('/login'));
    expect(errors[0].response).toMatchObject({ status: 429, throttling: { attempts: 4 } });
    expect(seconds).toBeLessThan(15);
  });
});

simulate('a lock of 300 ms on one call in fifty holds no other for more than a round trip', async () => {
  const lockedAt = new Map();
  const net = network(
    refusing((id) => {
      if (!lockedAt.has(id)) lockedAt.set(id, performance.now());
      return id % 50 === 49 && performance.now() - lockedAt.get(id) < 300;
    }),
  );
  const api = net.client();
  const responses = await Promise.all(await stream(2000, 20, (n) => api.post(`/charges/${n}`)));
  expect(quantile(waits(responses.filter((_, n) => n > 5 && n % 50 !== 49)), 0.99)).toBeLessThan(50);
});

test.each([
  ["one user's login is locked out for 900 s", '/login', 900],
  ['one chat is paused for 1,000 s', '/sendMessage', 1000],
])('where %s, the others go on, and that one has its 429 in seconds', (_, url, seconds) =>
  onFakeTime(async () => {
    const api = network(({ body }) => (body.id === 20 ? refuse({ 'retry-after': seconds }) : ok())).client();
    const calls = await stream(200, 500, (id) => api.post(url, { id }).catch(({ response }) => response));
    const responses = await Promise.all(calls);
    expect(responses.flatMap(({ status }, id) => (status === 200 ? [] : id))).toEqual([20]);
    expect(responses[20].throttling.waitedMs).toBeLessThan(10_000);
    expect(Math.max(...waits(responses.toSpliced(20, 1)))).toBeLessThanOrEqual(3000);
    expect(Math.max(...waits(responses.slice(30)))).toBe(0);
  }),
);

simulate('a route that answers a bare 503 does not slow another', async () => {
  const api = network(({ path }) => ({ ...ok(), status: path === '/recs' ? 503 : 200 })).client();
  const page = () => Promise.all([api.get('/recs').catch(() => {}), api.get('/user')]);
  await page();
  const pages = await Promise.all(await stream(1000, 5, page));
  expect(Math.max(...waits(pages.map(([, user]) => user)))).toBe(0);
});

simulate('after a 503 with Retry-After 30, full speed is back at once', async () => {
  const isDown = () => performance.now() > 5000 && performance.now() < 35_000;
  const api = network(() => (isDown() ? refuse({ 'retry-after': 30 }, '', 503) : ok())).client();
  const responses = await Promise.all(await stream(1200, 50, (n) => api.get(`/items/${n}`)));
  // The last Retry-After is to a call that tested the pause, and ends within a minute.
  expect(Math.max(...waits(responses))).toBeLessThan(50_000);
  expect(Math.max(...waits(await Promise.all(range(30).map((n) => api.get(`/items/${n}`)))))).toBe(0);
});

simulate('after ten minutes of nothing but 429s, speed is regained in a few', async () => {
  const api = network(() => (performance.now() < 600_000 ? refuse() : ok())).client();
  const calls = await stream(5 * 780, 200, (n) => api.get(`/items/${n}`).catch(() => {}));
  expect(Math.max(...waits((await Promise.all(calls)).slice(5 * 720)))).toBe(0);
});

test.each([
  ['no limit', () => () => ok()],
  ['a huge one', () => ietf(1e7, 3_600_000)],
])('1,000 calls a second of 400 ms do not wait, with %s', (_, server) =>
  onFakeTime(async () => {
    const api = network(server(), { service: () => 365 }).client();
    const responses = await Promise.all(await stream(4000, 1, (n) => api.get(`/items/${n}`)));
    expect(Math.max(...waits(responses.slice(1000)))).toBe(0);
  }),
);

simulate('pages of 20 calls, each with a new token, take one round trip after the first', async () => {
  const api = network(() => ok(), { leg: () => 50 }).client();
  const page = (token) =>
    job(20, Infinity, (n) => api.get(`/items/${n}`, { headers: { Authorization: `Bearer ${token}` } }));
  await page(0);
  for (const token of [1, 2, 3]) expect((await page(token)).seconds).toBeCloseTo(0.1);
});

simulate(
  'answers that are 3 s late at first draw a few dozen refusals from a limit of 3 a second',
  async () => {
    const isLate = () => performance.now() < 15_000;
    // A call's way out has its entry, and its way back has none.
    const leg = (entry) => (!entry && isLate() ? 3000 : 20);
    const net = network(silent(tokenBucket(3, 1000)), { leg });
    const api = net.client();
    expect((await job(270, Infinity, (n) => api.get(`/items/${n}`))).errors).toEqual([]);
    expect(net.refusals()).toBeLessThan(60);
  },
);

simulate('a refusal is sent again though validateStatus accepts everything', async () => {
  const api = network(silent(tokenBucket(20, 1000))).client();
  const responses = await Promise.all(
    range(200).map(() => api.post('/sms', {}, { validateStatus: () => true })),
  );
  expect(new Set(responses.map(({ status }) => status))).toEqual(new Set([200]));
});

describe('isRateLimited', () => {
  const tooLarge = ({ body }) => (body.prompt > 1000 ? refuse({}, { tooLarge: true }) : ok());

  simulate('with final fails its call alone', async () => {
    const api = network(tooLarge).client({ isRateLimited: ({ data }) => data?.tooLarge && { final: true } });
    await expect(api.post('/chat', { prompt: 5000 })).rejects.toMatchObject({ response: { status: 429 } });
    expect((await api.post('/chat', { prompt: 5 })).throttling).toEqual({ waitedMs: 0, attempts: 1 });
  });

  test.each([
    ['call', [0, 0]],
    ['route', [20, 0]],
    ['key', [20, 20]],
  ])('with the scope %s holds the same route and another for %j s', (scope, seconds) =>
    onFakeTime(async () => {
      const api = network(refusing((id) => id === 0 && performance.now() < 1000)).client({
        isRateLimited: ({ status }) => status === 429 && { scope, retryAfterMs: 20_000 },
      });
      const first = api.get('/items/0');
      await sleep(100);
      const others = await Promise.all([api.get('/items/1'), api.get('/users/1')]);
      expect(waits(others).map((ms) => Math.round(ms / 1000))).toEqual(seconds);
      expect((await first).throttling.attempts).toBe(2);
    }),
  );

  test.each([
    ['route', ['refused', 200]],
    ['key', ['refused', 'refused']],
  ])('with final and the scope %s ends the same route and another as %j', (scope, endings) =>
    onFakeTime(async () => {
      const api = network(tooLarge).client({
        isRateLimited: ({ data }) => data?.tooLarge && { final: true, scope },
      });
      await api.post('/chat', { prompt: 5000 }).catch(() => {});
      const ending = (url) =>
        api.post(url, { prompt: 5 }).then(
          ({ status }) => status,
          ({ reason }) => reason,
        );
      expect(await Promise.all(['/chat', '/embed'].map(ending))).toEqual(endings);
    }),
  );

  simulate('with an unknown scope is reported, and costs no call', async () => {
    const onError = jest.fn();
    const api = network(refusing(() => performance.now() < 100)).client({
      isRateLimited: ({ status }) => status === 429 && { scope: 'host' },
      onError,
    });
    expect((await api.get('/items/1')).status).toBe(200);
    expect(onError.mock.calls[0][0].message).toMatch(/scope.*host/);
  });
});

simulate("a 'refused' error shows no other call's query or body", async () => {
  const api = network(({ body }) =>
    refuse({}, { error: { code: 'insufficient_quota', quoted: body } }),
  ).client();
  await api.post('/chat?user=secret-query', { prompt: 'secret-body' }).catch(() => {});
  const error = await api.post('/chat', {}).catch((error) => error);
  expect(error).toMatchObject({ reason: 'refused', cause: { response: { status: 429 } } });
  expect(inspect(error, { depth: 20 }) + JSON.stringify(error)).not.toContain('secret');
});
