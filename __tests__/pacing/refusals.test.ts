// Servers that state no limit, and refusals of every sort, on fake time.
import axiosRetry from 'axios-retry';
import { github, ietf, slack } from '../../examples/servers/apis.js';
import { fixedWindow, tokenBucket } from '../../examples/servers/limiters.js';
import { MemoryStore } from '../../src/index.js';
import { onFakeTime, sleep } from '../support/clock.js';
import { job, network, ok, refuse, silent, simulate, stream } from '../support/network.js';

const ROUTES = [...'abcdefghijklmnopqrst'].map((letter) => `/${letter}`);

describe('a server with no limit', () => {
  test.each([50, 200, 450])(
    'that answers in %d ms serves a dozen calls in 3 round trips and 3,000 in 35',
    (ms) =>
      onFakeTime(async () => {
        for (const [calls, trips] of [
          [12, 3],
          [3000, 35],
        ]) {
          const net = network(() => ok(), { leg: () => ms / 2 });
          const api = net.client();
          const { seconds } = await job(calls, Infinity, (n) => api.get(`/items/${n}`));
          expect(seconds * 1000).toBeLessThanOrEqual(trips * ms + 1);
        }
      }),
  );

  simulate('is not sent a backlog on the strength of a trickle', async () => {
    const net = network(() => ok());
    const api = net.client();
    await job(500, 1, () => api.get('/items'));
    const burst = job(200, Infinity, () => api.get('/items'));
    await sleep(1);
    expect(net.log.length).toBeLessThanOrEqual(500 + 32);
    await burst;
  });
});

function capped(cap, serviceMs) {
  let ends = [];
  return (_, now) => {
    ends = ends.filter((end) => end > now);
    return ends.length < cap ? (ends.push(now + serviceMs), ok()) : refuse();
  };
}

simulate('a cap on calls in flight is learned as a cap, and so runs at full speed', async () => {
  const net = network(capped(10, 1000), { service: () => 1000 });
  const api = net.client();
  const { seconds, errors } = await job(2000, Infinity, () => api.get('/items'));
  expect(errors).toEqual([]);
  expect(net.refusals()).toBeLessThan(20);
  expect(seconds).toBeLessThan(200 * 1.1);
});

test.each([
  [1, 2],
  [10, 11],
  [10, 12],
  [40, 45],
])('a cap of %d starves no call of a pool of %d', (cap, workers) =>
  onFakeTime(async () => {
    const net = network(capped(cap, 2000), { service: () => 2000 });
    const api = net.client();
    const { seconds, errors } = await job(100 * cap, workers, (n) => api.get(`/items/${n}`));
    expect(errors).toEqual([]);
    expect(seconds).toBeLessThan(200 * 1.35);
  }),
);

describe('giving up', () => {
  simulate('comes within seconds when the credit has run out', async () => {
    const net = network(() => refuse({}, { error: { code: 'insufficient_quota' } }));
    const api = net.client();
    const { seconds, errors } = await job(1000, Infinity, () => api.post('/chat'));
    expect(errors.length).toBe(1000);
    expect(net.log.length).toBe(1);
    expect(seconds).toBeLessThan(1);
    expect(errors.filter(({ response }) => response?.status === 429)).toHaveLength(1);
    expect(errors.findLast(({ reason }) => reason)).toMatchObject({
      reason: 'refused',
      cause: { response: { status: 429 } },
    });
  });

  test.each([
    ['a bare 429', refuse(), 180, 215],
    ['a 503 with Retry-After 120', refuse({ 'retry-after': 120 }, '', 503), 240, 245],
  ])('on %s comes in minutes, and a mended server is used again', (_, refusal, least, most) =>
    onFakeTime(async () => {
      let answer = refusal;
      const net = network(() => answer);
      const api = net.client();
      const { seconds, errors } = await job(1000, Infinity, () => api.get('/items'));
      expect(seconds).toBeGreaterThanOrEqual(least);
      expect(seconds).toBeLessThan(most);
      expect(errors).toHaveLength(1000);
      expect(net.log.length).toBeLessThan(25);

      const sent = net.log.length;
      await expect(api.get('/items')).rejects.toMatchObject({ reason: 'refused' });
      await sleep(120_000);
      const again = await job(50, Infinity, () => api.get('/items'));
      expect(again.errors.length).toBe(50);
      expect(again.seconds).toBeLessThan(1);
      expect(net.log.length).toBe(sent + 1);

      answer = ok();
      await sleep(120_000);
      const mended = await job(200, Infinity, () => api.get('/items'));
      expect(mended.errors).toEqual([]);
      expect(mended.seconds).toBeLessThan(2);
    }),
  );

  simulate('waits for two probes, however long the first pause', async () => {
    const net = network(() => refuse({ 'retry-after': 900 }));
    const { response } = await net
      .client()
      .get('/items')
      .catch((error) => error);
    expect(response.throttling.attempts).toBe(3);
  });

  simulate('does not count refusals that a spent budget explains, until its window has passed', async () => {
    const spent = { 'x-ratelimit-limit-hour': 100, 'x-ratelimit-remaining-hour': 0 };
    const net = network(() => (performance.now() < 3_000_000 ? refuse(spent) : ok()));
    expect((await net.client().get('/items')).status).toBe(200);
  });

  simulate('does not count a refusal from long ago', async () => {
    let refusals = 1;
    const api = network(() => (refusals-- > 0 ? refuse() : ok())).client();
    await api.get('/items', { rateLimit: { resend: false } }).catch(() => {});
    await sleep(86_400_000);
    refusals = 4;
    expect((await job(3, Infinity, () => api.get('/items'))).errors).toEqual([]);
  });

  simulate('comes though two calls take turns to be told to wait', async () => {
    const api = network(() => refuse({ 'retry-after': 900 })).client();
    const { errors, seconds } = await job(2, Infinity, (n) => api.get(`/items/${n}`));
    expect(errors).toHaveLength(2);
    expect(seconds).toBeLessThan(3600);
  });

  simulate('is not multiplied by axios-retry', async () => {
    const attempts = async (retries) => {
      const net = network(() => refuse());
      const api = net.client();
      axiosRetry(api, { retries, retryCondition: () => true });
      const { errors, seconds } = await job(1, 1, () => api.get('/items'));
      expect(errors[0].response.status).toBe(429);
      expect(seconds).toBeLessThan(215);
      return net.log.length;
    };
    expect(await attempts(5)).toBeLessThanOrEqual((await attempts(0)) + 1);
  });

  test.each([
    ['first', 0, Infinity],
    ['in the middle', 40, Infinity],
    ['in a pool', 40, 10],
  ])('on one call that is always refused, %s, fails it alone', (_, bad, workers) =>
    onFakeTime(async () => {
      const net = network(({ path }) => (path === `/items/${bad}` ? refuse() : ok()));
      const api = net.client();
      const { errors, seconds } = await job(1000, workers, (n) => api.get(`/items/${n}`));
      expect(errors.map(({ config, response }) => [config.url, response.status])).toEqual([
        [`/items/${bad}`, 429],
      ]);
      expect(seconds).toBeLessThan(240);
      expect(net.log.findLast(({ refused }) => !refused).sentAt).toBeLessThan(10_000);
    }),
  );

  simulate('on one such call holds up no steady stream beside it', async () => {
    const net = network(({ path }) => (path === '/items/0' ? refuse() : ok()));
    const api = net.client();
    const calls = await stream(150, 2000, (n) => api.get(`/items/${n}`).catch(({ response }) => response));
    const [bad, ...good] = await Promise.all(calls);
    expect(bad.status).toBe(429);
    expect(new Set(good.map(({ status }) => status))).toEqual(new Set([200]));
    expect(Math.max(...good.map(({ throttling }) => throttling.waitedMs))).toBeLessThan(3000);
  });
});

describe("a refusal's scope", () => {
  simulate('is its own method, while another flows', async () => {
    const net = network(({ path }) =>
      path === '/users.list' && performance.now() < 30_000 ? refuse({ 'retry-after': 30 }) : ok(),
    );
    const api = net.client();
    const list = api.get('/users.list');
    await sleep(100);
    expect((await job(100, Infinity, () => api.post('/chat.postMessage'))).seconds).toBeLessThan(1);
    expect((await list).throttling.attempts).toBe(2);
  });

  simulate('has each method learn its own rate', async () => {
    const net = network(slack({ 'users.list': 20, 'chat.postMessage': 100 }, 60_000));
    const api = net.client();
    const [slow, fast] = await Promise.all([
      job(400, Infinity, () => api.get('/users.list')),
      job(1500, Infinity, () => api.post('/chat.postMessage')),
    ]);
    expect([slow.errors, fast.errors]).toEqual([[], []]);
    expect(slow.seconds).toBeLessThan(19 * 60 * 1.15);
    expect(fast.seconds).toBeLessThan(14 * 60 * 1.15);
    expect(net.refusals()).toBeLessThan(60);
  });

  simulate('becomes the whole key when three routes are refused', async () => {
    const net = network(() =>
      performance.now() > 5000 && performance.now() < 65_000 ? refuse({ 'retry-after': 60 }) : ok(),
    );
    const api = net.client();
    await job(20, 1, (n) => api.get(ROUTES[n]));
    await sleep(5000);
    const first = api.get('/a');
    await sleep(100);
    const { errors } = await job(200, Infinity, (n) => api.get(ROUTES[n % 20]));
    expect((await first).status).toBe(200);
    expect(errors).toEqual([]);
    expect(net.log.filter(({ refused, sentAt }) => refused && sentAt > 10_000)).toEqual([]);
  });

  test.each([
    ['window', () => fixedWindow(60, 10_000), true],
    ['bucket', () => tokenBucket(60, 10_000), false],
  ])('lets one %s over many routes be learned as one', async (_, limiter, tells) => {
    for (const routes of [3, 20]) {
      let total = 0;
      for (const seed of [1, 2, 3])
        await onFakeTime(
          async () => {
            const net = network(silent(limiter(), tells));
            const api = net.client();
            const { errors, seconds } = await job(1800, 30, (n) => api.get(ROUTES[n % routes]));
            expect(errors).toEqual([]);
            expect(net.refusals()).toBeLessThan(1800 * 0.04);
            total += seconds;
          },
          { seed },
        );
      expect(total / 3).toBeLessThan(290 * 1.15);
    }
  });

  test.each([
    [
      "GitHub's secondary limit",
      refuse({}, { message: 'You have exceeded a secondary rate limit.' }, 403),
      60_000,
    ],
    ["Discord's global flag", refuse({ 'retry-after': 7, 'x-ratelimit-global': 'true' }), 7000],
  ])('is the whole key at once on %s', (_, refusal, pauseMs) =>
    onFakeTime(async () => {
      const net = network(() => (performance.now() < pauseMs ? refusal : ok()));
      const api = net.client();
      const { errors } = await job(500, Infinity, (n) => api.post(ROUTES[n % 20]));
      expect([errors, net.refusals()]).toEqual([[], 1]);
      expect(net.log[1].sentAt - pauseMs).toBeLessThan(100);
    }),
  );
});

describe('a learned rate', () => {
  simulate('takes the place of retrying, for 30 workers on a bucket', async () => {
    const net = network(silent(tokenBucket(20, 1000)));
    const api = net.client();
    const { errors, seconds } = await job(1200, 30, () => api.get('/items'));
    expect(errors).toEqual([]);
    expect(seconds).toBeLessThan(59 * 1.1);
    expect(net.refusals()).toBeLessThan(1200 * 0.03);
  });

  simulate('is shared through the store', async () => {
    const net = network(silent(tokenBucket(20, 1000)));
    const store = new MemoryStore();
    const jobs = await Promise.all(
      [1, 2, 3, 4].map((_, __, ___, api = net.client({ store })) => job(300, 8, () => api.get('/items'))),
    );
    expect(jobs.flatMap(({ errors }) => errors)).toEqual([]);
    expect(Math.max(...jobs.map(({ seconds }) => seconds))).toBeLessThan(59 * 1.15);
    expect(net.refusals()).toBeLessThan(1200 * 0.04);
  });

  test.each([0, 20_000])(
    'is no crawl after one stray 429 amid a call every 20 s, for a burst %d ms later',
    (laterMs) =>
      onFakeTime(async () => {
        let calls = 0;
        const api = network(() => (++calls === 30 ? refuse() : ok())).client();
        await Promise.all(await stream(29, 20_000, () => api.get('/items')));
        await api.get('/items');
        await sleep(laterMs);
        expect((await job(500, Infinity, () => api.get('/items'))).seconds).toBeLessThan(laterMs ? 3 : 10);
      }),
  );

  simulate('rises when the limit does', async () => {
    const [before, after] = [tokenBucket(10, 1000), tokenBucket(100, 1000)];
    const api = network(silent((now) => (performance.now() < 60_000 ? before : after)(now))).client();
    // At the old rate this would take 1,060 s.
    expect((await job(10_600, 50, () => api.get('/items'))).seconds).toBeLessThan(400);
  });

  simulate('recovers from a Retry-After that is four times too long', async () => {
    const limiter = fixedWindow(50, 5000);
    const api = network((_, now) => (limiter(now).allowed ? ok() : refuse({ 'retry-after': 20 }))).client();
    expect((await job(5000, 30, () => api.get('/items'))).seconds).toBeLessThan(495 * 1.6);
  });

  simulate('rejects no call that fails fast', async () => {
    let calls = 0;
    const api = network(() => (++calls === 10 ? refuse({ 'retry-after': 5 }) : ok())).client({
      maxWaitMs: 0,
    });
    await job(10, 1, () => api.get('/items'));
    await sleep(5000);
    expect((await job(20, Infinity, () => api.get('/items'))).errors).toEqual([]);
  });
});

describe('the ramp', () => {
  test.each([
    ['the first answer is a bare 304', 304, (n) => n === 0],
    ['the first answer is a bare 404', 404, (n) => n === 0],
    ['the first answer after a reset is a bare 304', 304, (n) => n === 60],
    ['the first answer after a reset is a bare 404', 404, (n) => n === 60],
    ['the first answer is from an unlimited /login', 200, (n) => n === 0],
  ])('keeps 1,000 calls at 60 a minute from being refused when %s', (_, status, isBare) =>
    onFakeTime(async () => {
      const limited = ietf(60, 60_000);
      let calls = 0;
      const net = network((call, now) => (isBare(calls++) ? { ...ok(), status } : limited(call, now)));
      const api = net.client();
      if (status === 200) await api.post('/login');
      const { seconds } = await job(1000, Infinity, (n) => api.get(`/items/${n}`));
      expect(net.refusals()).toBe(0);
      expect(seconds).toBeLessThan(16 * 60 + 10);
    }),
  );

  simulate('lets the backlog of a pause leave gradually, and catch up', async () => {
    let calls = 0;
    const net = network(() => (++calls === 800 ? refuse({ 'retry-after': 4 }) : ok()), { service: () => 60 });
    const api = net.client();
    const responses = await Promise.all(await stream(16_000, 2.5, () => api.get('/items')));
    const endAt = net.log.find(({ refused }) => refused).answeredAt + 4000;
    const atItsEnd = net.log.filter(({ sentAt }) => Math.abs(sentAt - endAt) < 100);
    // The backlog is of 1,600 calls.
    expect(atItsEnd.length).toBeLessThan(400);
    expect(responses.at(-1).throttling.waitedMs).toBeLessThan(100);
  });

  simulate('stops at 100 in flight to GitHub', async () => {
    const net = network(github({ core: 5000, search: 30 }, 3_600_000), { service: () => 800 });
    const api = net.client();
    await job(2000, Infinity, (n) => api.get(`/repos/a/b/issues/${n}`));
    expect(net.mostInFlight()).toBe(100);
  });

  simulate("loses nothing to nginx's bare 503, given one line of isRateLimited", async () => {
    const bucket = tokenBucket(20, 2000);
    const api = network((_, now) => (bucket(now).allowed ? ok() : refuse({}, '', 503))).client({
      isRateLimited: ({ status }) => status === 503 && { resend: true },
    });
    expect((await job(300, Infinity, () => api.post('/items'))).errors).toEqual([]);
  });
});
