import axios from 'axios';
import {
  attachRateLimit,
  MemoryStore,
  QuotaExceededError,
  RateLimitExceededError,
  StoreError,
} from '../src/index.js';
import { harness, ietf, stub, tick, track, useFakeTime } from './support/harness.js';

useFakeTime();
const quotaLimits = { q: { strategy: 'daily', maxCount: 2 } };
const limit = (rest) => ({ quotaLimits: { q: { strategy: 'daily', maxCount: 1, ...rest } } });

test.each([
  [
    { quotaLowThreshold: 1.5 },
    RangeError,
    'rateLimit.quotaLowThreshold must be a number from 0 to 1, got 1.5',
  ],
  [{ quotaLowThreshold: NaN }, RangeError, 'got NaN'],
  [{ maxConcurrent: '5' }, TypeError, 'rateLimit.maxConcurrent must be a whole number, 1 or more, got "5"'],
  [{ maxConcurent: 5 }, TypeError, 'rateLimit.maxConcurent is not an option'],
  [{ onThrottling: true }, TypeError, 'onThrottling must be a function, got true'],
  [{ limits: { max: 5, perMs: 1000 } }, TypeError, 'rateLimit.limits must be an array'],
  [
    { limits: [{ max: 5 }] },
    TypeError,
    'rateLimit.limits[0].perMs must be a finite number above 0, got undefined',
  ],
  [{ store: 'redis://:hunter2@db' }, TypeError, 'store must be an object with update(), got a string'],
  [{ quotaLimits: new Map() }, TypeError, 'quotaLimits must be a plain object'],
  [{ quotaLimits: { q: [] } }, TypeError, 'at least one limit'],
  [limit({ strategy: 'dayly' }), TypeError, 'one of daily, weekly, monthly, lifetime, got "dayly"'],
  [limit({ maxCount: -1 }), RangeError, 'quotaLimits["q"].maxCount'],
  [limit({ timeZone: 'Mars/Olympus' }), RangeError, 'timeZone must be an IANA time zone'],
  [limit({ timezone: 'UTC' }), TypeError, 'timezone is not an option'],
  [limit({ resetDay: 32 }), RangeError, 'resetDay must be a whole number, 1 to 31'],
  [{ quotaStrategies: [{ name: 'Daily', tryAcquire() {} }] }, TypeError, 'must be unique, got "daily"'],
])('%j throws at attach, naming the cause', (options, type, message) => {
  for (const attach of [
    () => attachRateLimit(axios.create(), options),
    () => attachRateLimit(axios.create({ rateLimit: options })),
  ]) {
    expect(attach).toThrow(type);
    expect(attach).toThrow(message);
  }
});

test('null in a settings file means the default', async () => {
  const { burst, sent } = harness(
    { maxConcurrent: null, maxWaitMs: null, ...limit({ timeZone: null, unit: null }) },
    () => [],
  );
  await burst(2, '/a', { quotaKey: 'q' });
  expect(sent).toHaveLength(1);
});

test('options come from axios.create, and the second argument wins option by option', async () => {
  const { burst, sent } = harness({ coldStartBurst: 3 }, undefined, {
    rateLimit: { coldStartBurst: 1, quotaLimits },
  });
  await burst(9, '/a', { quotaKey: 'q' });
  await burst(9);
  expect(sent).toHaveLength(3);
});

test('options are taken out of the defaults, so they reach no request or error', async () => {
  const { api, burst } = harness({}, () => [{}, 500], {
    rateLimit: { quotaLimits, store: new MemoryStore(), priority: 2 },
  });
  const [{ error }] = await burst(1);
  expect([api.defaults.rateLimit, error.toJSON().config.rateLimit]).toEqual([
    { priority: 2 },
    { priority: 2 },
  ]);
});

test('attaching an instance twice throws', () => {
  const { api, limiter } = harness();
  for (const attach of [
    () => attachRateLimit(api),
    () => limiter.attach(api),
    () => attachRateLimit(api.create()),
  ]) {
    expect(attach).toThrow('already attached');
  }
});

test('a child, a grandchild and an attached instance share the limiter', async () => {
  const { api, limiter, sent } = harness({ quotaLimits }, () => []);
  const other = axios.create({ adapter: api.defaults.adapter });
  limiter.attach(other);
  const calls = [api.create().create(), other, api.create()].map((instance) =>
    track(instance.get('/a', { quotaKey: 'q' })),
  );
  await tick();
  expect([sent.length, calls.filter(({ error }) => error?.code === 'ERR_QUOTA_EXCEEDED').length]).toEqual([
    2, 1,
  ]);
});

test('separate limiters share nothing, unless they share a store', async () => {
  const sentBy = async (store) => {
    const [a, b] = [1, 2].map(() => harness({ quotaLimits, store }));
    await a.learn(ietf(0, 60), 200, '/a', { quotaKey: 'q' });
    await b.burst(1);
    return [b.sent.length, (await b.limiter.getQuota('q')).used];
  };
  expect([await sentBy(undefined), await sentBy(new MemoryStore())]).toEqual([
    [1, 0],
    [0, 1],
  ]);
});

test('detach frees the instance and its children; what already waits goes in its turn', async () => {
  const { api, limiter, learn, burst, sent } = harness();
  const child = api.create();
  await learn(ietf(0, 5));
  await burst(1, '/waiting');
  limiter.detach();
  track(child.get('/child'));
  await burst(1, '/after');
  await tick(5000);
  expect(sent.map(({ url }) => url)).toEqual(['/items', '/child', '/after', '/waiting']);
  expect(() => attachRateLimit(api)).not.toThrow();
});

test('a bad update throws, and changes nothing', async () => {
  const { limiter } = harness({ quotaLimits });
  expect(() => limiter.update(limit({ strategy: 'never' }))).toThrow('never');
  expect(() => limiter.update({ store: new MemoryStore() })).toThrow('the one given at attach');
  expect(await limiter.getQuota('q')).toMatchObject({ maxCount: 2 });
});

test('a URL with no host has a key too', async () => {
  const api = axios.create({ adapter: stub(() => [ietf(3, 9)]).adapter });
  attachRateLimit(api);
  expect((await api.get('items')).rateLimit.remaining).toBe(3);
});

test('instanceof tells the errors apart, and knows them from another copy of the package', () => {
  let other;
  jest.isolateModules(() => (other = jest.requireActual('../src/index.js')));
  const error = new other.StoreError(new Error('down'));
  class Mine extends StoreError {}
  expect(
    [StoreError, Mine, QuotaExceededError, RateLimitExceededError].map((type) => error instanceof type),
  ).toEqual([true, false, false, false]);
});
