// Whatever the refusals, every call settles, and full speed comes back soon after they stop.
import * as fc from 'fast-check';
import { fixedWindow, tokenBucket } from '../../examples/servers/limiters.js';
import { onFakeTime, sleep } from '../support/clock.js';
import { job, network, ok, refuse } from '../support/network.js';
import { expectAlways } from '../support/seeds.js';

const idOf = ({ path }) => Number(path.split('/')[2]);

/** Each makes a function that says whether a call is refused. */
const KINDS = {
  'at random': (share) => () => Math.random() < share,
  'the same calls': (share) => (call) => (idOf(call) * 0.618) % 1 < share,
  'one route': () => (call) => call.path.startsWith('/a'),
  'a bucket':
    (share, limit = tokenBucket(Math.ceil(5 / share), 5000)) =>
    (_, now) =>
      !limit(now).allowed,
  'a window':
    (share, limit = fixedWindow(Math.ceil(5 / share), 5000)) =>
    (_, now) =>
      !limit(now).allowed,
};

const spell = fc.record({
  kind: fc.constantFrom(...Object.keys(KINDS)),
  share: fc.constantFrom(0.05, 0.3, 0.7, 1),
  retryAfter: fc.constantFrom(undefined, undefined, 1, 10),
  status: fc.constantFrom(429, 429, 503),
  seconds: fc.integer({ min: 1, max: 100 }),
});
const schedule = fc.record({
  seed: fc.integer(),
  spells: fc.array(spell, { minLength: 1, maxLength: 3 }),
  routes: fc.integer({ min: 1, max: 4 }),
  serviceMs: fc.constantFrom(20, 300),
  workers: fc.constantFrom(1, 5, 40),
  restMs: fc.constantFrom(1000, 5000),
});

test('full speed is back within five times as long as refusals lasted, or a minute', async () => {
  const property = fc.asyncProperty(schedule, ({ seed, spells, routes, serviceMs, workers, restMs }) =>
    onFakeTime(
      async () => {
        let serve = () => ok();
        const api = network((...call) => serve(...call), { service: () => serviceMs }).client();
        let [calls, isOver] = [0, false];
        const call = () => api.get(`/${'abcd'[calls % routes]}/${calls++}`);
        const traffic = job(workers, workers, async () => {
          while (!isOver)
            await call()
              .catch(() => {})
              .then(() => sleep(restMs * Math.random()));
        });

        for (const { kind, share, retryAfter, status, seconds } of spells) {
          const isRefused = KINDS[kind](share);
          const refusal = refuse(retryAfter ? { 'retry-after': retryAfter } : {}, '', status);
          serve = (...call) => (isRefused(...call) ? refusal : ok());
          await sleep(1000 * seconds);
        }
        serve = () => ok();
        await sleep(Math.max(60_000, 5 * performance.now()));
        isOver = true;

        const responses = await Promise.all(Array.from({ length: 20 }, call));
        await traffic;
        expect(Math.max(...responses.map(({ throttling }) => throttling.waitedMs))).toBeLessThan(500);
        expect(api.limiter.getState()).toMatchObject({ queued: 0, inFlight: 0 });
      },
      { seed },
    ),
  );
  await expectAlways(property, 6);
}, 600_000);
