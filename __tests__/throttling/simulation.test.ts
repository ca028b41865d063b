// Seeded schedules on fake time, against servers that count in each of the usual ways.
import fc from 'fast-check';
import { ietf, laravel, openai, shopify, skewed } from '../../examples/servers/apis.js';
import { fixedWindow, slidingWindow } from '../../examples/servers/limiters.js';
import { drive } from '../../examples/servers/drive.js';
import { MemoryStore } from '../../src/index.js';
import { useFakeTime } from '../support/harness.js';
import { network, seeded, sleep, timed } from '../support/simulate.js';

useFakeTime();
// The limiter's own jitter is seeded too.
const { random: realRandom } = Math;
beforeEach(() => void (Math.random = seeded(1)));
afterEach(() => void (Math.random = realRandom));

const SERVERS = {
  'fixed window': ietf,
  'fixed window on the clock': (max, ms) => ietf(max, ms, fixedWindow(max, ms, true)),
  'sliding window': (max, ms) => ietf(max, ms, slidingWindow(max, ms)),
  'fixed window with epoch resets': (max, ms) => skewed(max, ms, 61_300),
  'sliding window with epoch resets': (max, ms) => skewed(max, ms, -7700, slidingWindow(max, ms)),
  'token bucket': (max, ms) => openai(max, max * 60, ms),
};

const schedule = fc.record({
  seed: fc.integer(),
  max: fc.integer({ min: 2, max: 25 }),
  windowMs: fc.constantFrom(1000, 1500, 2000, 5000),
  /** Up to this much each way, so answers are reordered freely. */
  delayMs: fc.constantFrom(0, 30, 200),
  lossRate: fc.constantFrom(0, 0.05, 0.3),
  clockSteps: fc.array(fc.record({ at: fc.nat(8000), by: fc.integer({ min: -3_600_000, max: 3_600_000 }) }), {
    maxLength: 3,
  }),
  shared: fc.boolean(),
  calls: fc.array(
    fc.record({
      at: fc.oneof(fc.constant(0), fc.nat(8000)),
      path: fc.constantFrom('/a', '/a', '/b'),
      priority: fc.nat(2),
      tokens: fc.integer({ min: 1, max: 120 }),
      abortAfter: fc.option(fc.nat(3000), { freq: 2, nil: undefined }).map((ms) => (ms % 3 ? undefined : ms)),
    }),
    { minLength: 20, maxLength: 80 },
  ),
});

test.each(Object.keys(SERVERS))(
  'against a %s, all settles, no quota is exceeded, and nothing is refused after the first answer',
  async (kind) => {
    const property = fc.asyncProperty(
      schedule,
      async ({ seed, max, windowMs, delayMs, lossRate, clockSteps, shared, calls }) => {
        jest.useFakeTimers({ now: 1.8e12 + Math.abs(seed % 5000) });
        const random = seeded(seed);
        const net = network(SERVERS[kind](max, windowMs), {
          delay: () => random() * delayMs,
          loses: () => random() < lossRate,
        });
        const api = net.client({
          quotaLimits: { q: { strategy: 'lifetime', maxCount: 60 } },
          store: shared ? new MemoryStore() : undefined,
        });
        for (const { at, by } of clockSteps) setTimeout(() => jest.setSystemTime(Date.now() + by), at);

        const send = async ({ at, path, priority, tokens, abortAfter }) => {
          await sleep(at);
          const controller = new AbortController();
          if (abortAfter !== undefined) setTimeout(() => controller.abort(), abortAfter);
          await api.post(
            path,
            { tokens },
            { signal: controller.signal, quotaKey: 'q', quotaCost: { tokens }, rateLimit: { priority } },
          );
        };
        const results = Promise.allSettled(calls.map(send));
        await timed(results);

        for (const { reason } of await results)
          expect([undefined, 'ERR_CANCELED', 'ECONNRESET', 'ERR_QUOTA_EXCEEDED']).toContain(
            reason && (reason.code ?? reason),
          );
        expect(api.limiter.getState()).toMatchObject({ inFlight: 0, queued: 0 });
        expect(net.log.length).toBeLessThanOrEqual(60);
        expect((await api.limiter.getQuota('q')).used).toBe(net.log.length);
        const firstAnswer = Math.min(...net.log.map(({ answeredAt }) => answeredAt));
        expect(net.log.filter(({ refused, sentAt }) => refused && sentAt > firstAnswer)).toEqual([]);
      },
    );
    await fc.assert(property, {
      seed: Number(process.env.SIMULATION_SEED ?? 1),
      numRuns: Number(process.env.SIMULATION_RUNS ?? 30),
      endOnFailure: true,
    });
  },
  600_000,
);

/** Calls until it is not refused, as a retry plugin would. */
async function insist(api) {
  for (let response; (response = await api.get('/items')).status !== 200;)
    await sleep(1000 * response.headers['retry-after']);
}

test('a server with no reset drains a backlog with at most one 429 a window', async () => {
  const net = network(laravel(20, 10_000));
  const api = net.client();
  await timed(drive(100, Infinity, () => insist(api)));
  expect(net.refusals()).toBeLessThanOrEqual(4);
});

test("Shopify's bucket drains a backlog with none", async () => {
  const net = network(shopify(40));
  const api = net.client();
  await timed(drive(100, Infinity, () => api.get('/orders.json')));
  expect([net.log.length, net.refusals()]).toEqual([100, 0]);
});

test('calls of unstated and varied cost draw no 429 from a token bucket', async () => {
  const random = seeded(3);
  const net = network(openai(500, 30_000, 2000));
  const api = net.client();
  await timed(drive(300, Infinity, () => api.post('/chat', { tokens: Math.ceil(100 + random() * 900) })));
  expect([net.log.length, net.refusals()]).toEqual([300, 0]);
});

test('three clients with no store draw under a fifth of the 429s that retrying alone does', async () => {
  const refusals = async (options) => {
    const net = network(ietf(60, 2000));
    await timed(
      Promise.all(
        [1, 2, 3].map((_, __, ___, api = net.client(options)) => drive(100, 20, () => insist(api))),
      ),
    );
    return net.refusals();
  };
  expect(await refusals({})).toBeLessThan((await refusals(false)) / 5);
});
