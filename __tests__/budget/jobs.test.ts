// Jobs that leave a stated limit nothing to spare, or that it does not count, on fake time.
import { ietf, seconds, skewed } from '../../examples/servers/apis.js';
import { fixedWindow, tokenBucket } from '../../examples/servers/limiters.js';
import { MemoryStore } from '../../src/index.js';
import { onFakeTime, sleep } from '../support/clock.js';
import { bucket, trio } from '../support/dialects.js';
import { job, network, ok, refuse, simulate } from '../support/network.js';
import { expectSpeed } from '../support/speed.js';

const HOUR = 3_600_000;
const counted =
  (limiter, max, cost = () => 1) =>
  (call, now) => {
    const { allowed, remaining, resetMs } = limiter(now, cost(call));
    return (allowed ? ok : refuse)(trio(max, remaining, seconds(resetMs)));
  };

describe('a job that fills five windows exactly takes no sixth', () => {
  test.each([2, 3, 10, 60])('with epoch resets %d s apart', (window) =>
    expectSpeed({ server: () => skewed(45, 1000 * window, 0), calls: 225, shortest: 5 * window, ratio: 1 }),
  );

  test.each([
    ['delays', () => ietf(60, 2000)],
    ['epochs', () => skewed(60, 2000, 0)],
  ])('from four processes, with %s', (_, server) =>
    onFakeTime(async () => {
      const [net, store] = [network(server()), new MemoryStore()];
      const apis = [1, 2, 3, 4].map(() => net.client({ store }));
      await Promise.all(apis.map((api) => job(75, Infinity, () => api.get('/items'))));
      expect(net.refusals()).toBe(0);
      expect(performance.now()).toBeLessThan(10_000);
    }),
  );
});

test.each([
  ['a delay', () => counted(fixedWindow(20, HOUR), 20)],
  ['an epoch', () => skewed(20, HOUR, 0)],
])('70 calls at 20 an hour, with %s, keep none back, and wait for each hour once', (_, server) =>
  onFakeTime(async () => {
    const net = network(server());
    const api = net.client();
    const start = Date.now();
    const all = job(70, Infinity, () => api.get('/items'));
    for (const hour of [1, 2, 3]) {
      await sleep(hour === 1 ? 60_000 : HOUR);
      const [{ reason, count, until }] = api.limiter.getState().waiting;
      expect([reason, count]).toEqual(['exhausted', 70 - 20 * hour]);
      expect((until - start) / HOUR).toBeCloseTo(hour, 2);
    }
    expect((await all).seconds).toBeLessThan(3 * 3600 + 15);
    expect(net.refusals()).toBe(0);
  }),
);

test.each([
  [900, 70, 25],
  [300, 60, 10],
])('%d calls at %d an hour, of which one in %d is counted, take seconds', (calls, max, every) =>
  onFakeTime(async () => {
    let seen = 0;
    const api = network(counted(fixedWindow(max, HOUR), max, () => Number(seen++ % every === 0))).client();
    expect((await job(calls, Infinity, () => api.get('/items'))).seconds).toBeLessThan(20);
  }),
);

test.each([
  ['until it is full', () => bucket(8, 320)],
  ['until its next unit', () => counted(tokenBucket(8, 320), 8)],
])('a bucket of 8 that refills at 25 a second, and gives the time %s, runs near that', (_, server) =>
  expectSpeed({ server, calls: 300, shortest: 292 / 25, ratio: 1.25 }),
);

describe('a header whose name does not say "rate"', () => {
  const sms = (left) => ({ 'x-sms-quota-remaining': left, 'x-sms-quota-reset': 1_000_000 });

  simulate('holds nothing while the calls succeed', async () => {
    const api = network(() => ok(sms(0))).client();
    const { errors, seconds } = await job(200, Infinity, () => api.get('/items'));
    expect(errors).toEqual([]);
    expect(seconds).toBeLessThan(2);
  });

  simulate('binds once a refusal has borne it out', async () => {
    const limiter = fixedWindow(10, 5000);
    const net = network((_, now) => {
      const { allowed, remaining, resetMs } = limiter(now);
      return (allowed ? ok : refuse)({
        'x-quota-limit': 10,
        'x-quota-remaining': remaining,
        'x-quota-reset': seconds(resetMs),
      });
    });
    const api = net.client();
    expect((await job(100, 1, () => api.get('/items'))).errors).toEqual([]);
    expect(net.refusals()).toBe(1);
  });
});

simulate('calls of unstated and varied cost draw under 1% refusals from a window', async () => {
  const limiter = fixedWindow(2000, 10_000);
  const net = network((_, now) => {
    const { allowed, remaining, resetMs } = limiter(now, Math.ceil(10 + 180 * Math.random()));
    return (allowed ? ok : refuse)({
      ratelimit: `"a";r=${remaining};t=${seconds(resetMs)}`,
      'ratelimit-policy': '"a";q=2000;qu="points"',
    });
  });
  const api = net.client();
  expect((await job(600, Infinity, () => api.get('/items'))).errors).toEqual([]);
  expect(net.refusals()).toBeLessThanOrEqual(6);
});
