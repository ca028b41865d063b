// Full speed under stated limits that the matrix does not draw, on fake time.
import { ietf, laravel, openai, shopify, skewed } from '../../examples/servers/apis.js';
import { fixedWindow, slidingWindow, weightedWindow } from '../../examples/servers/limiters.js';
import { jitter } from '../../examples/servers/serve.js';
import { onFakeTime } from '../support/clock.js';
import { bucket, flask, nest, stacked, strictlyWeighted, trio } from '../support/dialects.js';
import { job, network, ok, refuse, simulate, stream } from '../support/network.js';
import { expectSpeed } from '../support/speed.js';

describe('full speed, with no refusal', () => {
  test.each([
    ['a window of 2 s with epoch resets', () => skewed(40, 2000, 61_300), 480, 22, 1.15],
    ['a window of 1 s with epoch resets', () => skewed(40, 1000, -7700), 960, 23, 1.15],
    ['a sliding log with epoch resets', () => skewed(40, 3000, 400, slidingWindow(40, 3000)), 480, 33, 1.15],
    ["Flask-Limiter's fixed window", () => flask(30, 2000, 'fixed'), 420, 26, 1.15],
    ["Flask-Limiter's moving window", () => flask(40, 3000, 'moving'), 480, 33, 1.15],
    ["NestJS's throttler", () => nest(40, 10_000), 480, 110, 1.07],
    ['a short job under a sliding log', () => ietf(45, 3000, slidingWindow(45, 3000)), 225, 12, 1.08],
    ['a short job under two policies', () => stacked(45, 3000), 225, 18, 1.05],
    ["Shopify's bucket", () => shopify(40), 100, 30, 1.05],
    ["Shopify's bucket, whose answers race", () => shopify(80), 123, 10.75, 1.08],
    ['a bucket that fills in 1.2 s', () => bucket(20, 1200), 400, 22.8, 1.05],
    ['a short job under a bucket that fills in a minute', () => bucket(60, 60_000), 90, 30, 1.1],
  ])('on %s', (_, server, calls, shortest, ratio) =>
    expectSpeed({ server, calls, shortest, ratio, seeds: 6 }),
  );

  /** The first call takes `ms` longer to arrive. */
  const waking = (ms) => () => {
    let calls = 0;
    return () => (calls++ ? 0 : ms) + jitter();
  };
  test.each([
    [700, 33.5, 1.12],
    [1500, 34.5, 1.2],
  ])('on a server with epoch resets whose first call takes %d ms to arrive', (ms, shortest, ratio) =>
    expectSpeed({ server: () => flask(40, 3000, 'moving'), calls: 480, shortest, ratio, leg: waking(ms) }),
  );

  test('on a window of 1 s whose first call takes 400 ms to arrive', () =>
    expectSpeed({ server: () => ietf(12, 1000), calls: 60, shortest: 4.4, ratio: 1.15, leg: waking(400) }));

  simulate('by a pool whose calls stall on their way for half a second, every two', async () => {
    const leg = () => Math.max(0, 500 - ((performance.now() + 1000) % 2300)) + jitter();
    const net = network(flask(75, 3000, 'moving'), { leg });
    const api = net.client();
    const { seconds } = await job(1500, 15, () => api.get('/items'));
    expect(net.refusals()).toBe(0);
    expect(seconds).toBeLessThan(57 * 1.3);
  });

  simulate('on calls of unstated and varied cost', async () => {
    const net = network(openai(500, 30_000, 2000));
    const api = net.client();
    const { seconds } = await job(300, Infinity, () =>
      api.post('/chat', { tokens: Math.ceil(100 + Math.random() * 900) }),
    );
    expect(net.log.length).toBe(300);
    expect(net.refusals()).toBe(0);
    expect(seconds).toBeLessThan(11);
  });
});

simulate('a stated bucket that has stood full is not credited with what it spilled', async () => {
  const net = network(openai(60, 1e6, 6000), { service: () => 4000 + Math.random() * 4000 });
  const api = net.client();
  const ask = () => api.post('/chat', { tokens: 1 });
  await stream(30, 500, ask);
  const { seconds } = await job(300, Infinity, ask);
  expect(net.refusals()).toBe(0);
  expect(seconds).toBeLessThan(34);
});

simulate('a server with no reset costs one refusal, however many windows', async () => {
  const net = network(laravel(20, 10_000));
  const api = net.client();
  const { seconds } = await job(400, Infinity, () => api.get('/items'));
  expect(net.refusals()).toBe(1);
  expect(seconds).toBeLessThan(190 * 1.07);
});

simulate('a large bucket with a stated rate and no reset holds no call', async () => {
  const api = network(shopify(1e6)).client();
  const { seconds, errors } = await job(50, 1, () => api.get('/items'));
  expect(errors).toEqual([]);
  expect(seconds).toBeLessThan(3);
});

simulate('a window that not even a refusal names is found in a few tries', async () => {
  const count = fixedWindow(20, 60_000);
  const net = network((_, now) => {
    const { allowed, remaining } = count(now);
    return (allowed ? ok : refuse)(trio(20, remaining));
  });
  const api = net.client();
  const { seconds } = await job(600, Infinity, () => api.get('/items'));
  expect(net.refusals()).toBeLessThan(30);
  expect(seconds).toBeLessThan(1740 * 1.1);
});

simulate('an epoch that is rounded down is found out with one refusal', async () => {
  const count = fixedWindow(20, 3000);
  const net = network((_, now) => {
    const { allowed, remaining, resetMs } = count(now);
    const headers = trio(20, remaining, Math.floor((now + resetMs) / 1000));
    return (allowed ? ok : refuse)({ ...headers, date: new Date(now).toUTCString() });
  });
  const api = net.client();
  const { seconds } = await job(240, Infinity, () => api.get('/items'));
  expect(net.refusals()).toBe(1);
  expect(seconds).toBeLessThan(33 * 1.1);
});

simulate(
  'a weighted window is paced by its flow, though a refusal would cost the rest of the window',
  async () => {
    const net = network(ietf(100, 10_000, weightedWindow(100, 10_000)));
    const api = net.client();
    const { seconds } = await job(3000, Infinity, () => api.get('/items'));
    expect(net.refusals()).toBeLessThan(10);
    expect(seconds).toBeLessThan(300 * 1.07);
  },
);

test('a weighted window that rounds against us, and shuts until it ends, costs two refusals', () =>
  expectSpeed({
    server: () => strictlyWeighted(10, 10_000),
    calls: 200,
    shortest: 207,
    ratio: 1.2,
    refusals: 2,
  }));

/** Three clients of a `kind` share 45 calls in 3 s, and each runs a job. */
async function rivals(kind, calls, workers) {
  const net = network(ietf(45, 3000));
  const clients = [net[kind](), net[kind](), net[kind]()];
  const jobs = await Promise.all(clients.map((api) => job(calls, workers, () => api.get('/items'))));
  return {
    refusals: net.refusals(),
    lost: jobs.flatMap(({ errors }) => errors),
    seconds: Math.max(...jobs.map(({ seconds }) => seconds)),
  };
}

test.each([Infinity, 20, 10])(
  'three clients with no store, %d calls at a time, draw a tenth of the 429s of retrying',
  (workers) =>
    onFakeTime(async () => {
      const [ours, theirs] = [await rivals('client', 180, workers), await rivals('retrying', 180, workers)];
      expect(ours.lost).toEqual([]);
      expect(ours.refusals).toBeLessThanOrEqual(theirs.refusals / 10);
      expect(ours.seconds).toBeLessThan(33 * 1.15);
    }),
);

test('three clients with no store seldom leave a unit of a window unused', async () => {
  const runs = [];
  for (let seed = 1; seed <= 30; seed++)
    runs.push(await onFakeTime(() => rivals('client', 75, 10), { seed }));
  // The jobs fill five windows exactly, so one unused unit takes a sixth.
  expect(runs.filter(({ seconds }) => seconds >= 15).length).toBeLessThanOrEqual(3);
});
