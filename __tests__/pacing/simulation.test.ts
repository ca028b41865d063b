// Seeded schedules on fake time, against servers that count in each of the usual ways.
import * as fc from 'fast-check';
import { ietf, openai, skewed } from '../../examples/servers/apis.js';
import { fixedWindow, slidingWindow } from '../../examples/servers/limiters.js';
import { MemoryStore } from '../../src/index.js';
import { onFakeTime, sleep } from '../support/clock.js';
import { network } from '../support/network.js';
import { expectAlways } from '../support/seeds.js';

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
  'against a %s, all settles, no quota is exceeded, and nothing is refused unless answers are lost',
  async (kind) => {
    const property = fc.asyncProperty(
      schedule,
      ({ seed, max, windowMs, delayMs, lossRate, clockSteps, shared, calls }) =>
        onFakeTime(
          async ({ stepClock }) => {
            const net = network(SERVERS[kind](max, windowMs), {
              leg: () => Math.random() * delayMs,
              fault: () => Math.random() < lossRate && 'ECONNRESET',
            });
            const api = net.client({
              quotaLimits: { q: { strategy: 'lifetime', maxCount: 60 } },
              store: shared ? new MemoryStore() : undefined,
            });
            // A store cannot tell a clock that leaps ahead from time that has passed.
            for (const { at, by } of clockSteps) setTimeout(() => stepClock(shared ? -Math.abs(by) : by), at);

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

            for (const { reason } of await results)
              expect([undefined, 'ERR_CANCELED', 'ECONNRESET', 'ERR_QUOTA_EXCEEDED']).toContain(
                reason && (reason.code ?? reason),
              );
            expect(api.limiter.getState()).toMatchObject({ inFlight: 0, queued: 0 });
            expect(net.log.length).toBeLessThanOrEqual(60);
            expect((await api.limiter.getQuota('q')).used).toBe(net.log.length);
            // Until a route has had an answer, its budget is only assumed, and is tested.
            const isKnown = ({ path, sentAt }) =>
              net.log.some((call) => call.path === path && call.answeredAt < sentAt);
            // The first guess at a window behind dated resets is whole seconds.
            const exact = !lossRate && !(kind.includes('epoch') && windowMs % 1000);
            if (exact) expect(net.log.filter((call) => call.refused && isKnown(call))).toEqual([]);
          },
          { seed: Math.abs(seed) },
        ),
    );
    await expectAlways(property, 10);
  },
  600_000,
);
