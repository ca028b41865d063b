// Several limiters on one store, on fake time. The store is in memory, behind a link that can be cut.
import { drive } from '../../examples/servers/drive.js';
import { MemoryStore, StoreError } from '../../src/index.js';
import { harness, ietf, tick, track, useFakeTime } from '../support/harness.js';

useFakeTime();
const quotaLimits = { q: { strategy: 'daily', maxCount: 3 } };

function worker(shared, options = {}, auto?) {
  const link = {
    cut: false,
    update: async (key, change) => (link.cut ? new Promise(() => {}) : shared.update(key, change)),
  };
  const errors = [];
  return {
    link,
    errors,
    ...harness({ store: link, quotaLimits, onError: (error) => errors.push(error), ...options }, auto),
  };
}

function fleet(size, options = {}) {
  const store = new MemoryStore();
  return Array.from({ length: size }, () => worker(store, options));
}
const sentBy = (workers) => workers.map(({ sent }) => sent.length);

test('four cold workers send one probe, and then share what it found', async () => {
  const workers = fleet(4);
  for (const { burst } of workers) await burst(50);
  await tick(100);
  expect(sentBy(workers)).toEqual([1, 0, 0, 0]);
  await workers[0].sent[0].answer(ietf(40, 60));
  await tick(10_000);
  expect(sentBy(workers).reduce((a, b) => a + b)).toBe(41);
  expect(Math.min(...sentBy(workers))).toBeGreaterThanOrEqual(4);
});

test('when one of four gets a global 429, all four pause', async () => {
  const workers = fleet(4);
  for (const { learn } of workers) await learn({});
  await workers[0].learn({ 'retry-after': '30', 'x-ratelimit-global': 'true' }, 429);
  for (const { burst } of workers) await burst(2);
  await tick(29_999);
  expect(sentBy(workers)).toEqual([2, 1, 1, 1]);
});

test.each([
  ['a budget', {}],
  ['a declared limit', { limits: [{ max: 1, perMs: 600_000 }], enableProactiveThrottling: false }],
])('a long wait on %s asks the store about once a second', async (_, options) => {
  const [{ learn, burst, link }] = fleet(1, options);
  await learn(ietf(0, 600));
  await burst(5);
  const update = jest.spyOn(link, 'update');
  await tick(60_000);
  expect(update.mock.calls.length).toBeLessThan(70);
});

describe('a worker that dies', () => {
  test('holding the probe does not stop the others', async () => {
    const [dead, alive] = fleet(2);
    await dead.burst(1);
    dead.link.cut = true;
    await alive.burst(1);
    await tick(520);
    expect(alive.sent).toHaveLength(1);
  });

  test('holding a slot loses it when its lease expires, while a slow one keeps it', async () => {
    const [holder, other] = fleet(2);
    await holder.learn({
      ratelimit: '"slots";r=0',
      'ratelimit-policy': '"slots";q=1;qu="concurrent-requests"',
    });
    await holder.burst(1);
    await other.burst(1);
    await tick(20_000);
    expect(other.sent).toHaveLength(0);
    holder.link.cut = true;
    await tick(3100);
    expect(other.sent).toHaveLength(1);
  });
});

describe('while the store hangs', () => {
  test('calls with a quotaKey fail closed after 2 s, and work again when it is back', async () => {
    const { link, burst, sent, limiter } = worker(new MemoryStore(), {}, () => []);
    await burst(1, '/a', { quotaKey: 'q' });
    link.cut = true;
    const calls = [...(await burst(3, '/a', { quotaKey: 'q' })), track(limiter.getQuota('q'))];
    await tick(2000);
    for (const { error } of calls) expect(error).toBeInstanceOf(StoreError);
    expect([calls[0].error.code, calls[0].error.cause.message]).toEqual([
      'ERR_QUOTA_STORE',
      'no answer within storeTimeoutMs',
    ]);
    link.cut = false;
    await burst(3, '/a', { quotaKey: 'q' });
    expect([sent.length, limiter.getState().inFlight]).toEqual([3, 0]);
  });

  test('pacing goes on from local state, is reported once, and is shared again afterwards', async () => {
    const [a, b] = fleet(2);
    await a.learn(ietf(2, 600));
    a.link.cut = true;
    const calls = await a.burst(4);
    await tick(2000);
    expect([a.sent.length, a.errors]).toEqual([3, [expect.any(StoreError)]]);
    await a.sent[1].answer(ietf(1, 598));
    await a.sent[2].answer({ 'retry-after': '900', 'x-ratelimit-global': 'true' }, 429);
    expect(calls[0].value.status).toBe(200);

    a.link.cut = false;
    await tick(6000);
    const [{ error }] = await b.burst(1, '/items', { rateLimit: { maxWaitMs: 1000 } });
    expect(error.retryAt - Date.now()).toBeCloseTo(894_000, -1);
    expect(a.errors).toHaveLength(1);
  });
});

test.each([
  ['is not JSON', { text: '{"vers', counts: [1] }, 'JSON'],
  [
    'has lost its counts',
    { text: '{"version":1,"counters":[{"id":"daily:requests"}]}', counts: [] },
    'corrupt',
  ],
  [
    'has a count that is no number',
    { text: '{"version":1,"counters":[{"id":"daily:requests"}]}', counts: [null] },
    'corrupt',
  ],
  [
    'is of a newer format',
    { text: '{"version":2}', counts: [] },
    'format version 2, newer than 1: upgrade axios-quota',
  ],
])('a record that %s fails the call, and is left as it is', async (_, record, message) => {
  const store = new MemoryStore();
  store.update('quota:q', () => ({ ...record, ttlMs: Infinity }));
  const { burst, sent } = worker(store);
  const [{ error }] = await burst(1, '/a', { quotaKey: 'q' });
  expect([error.code, error.message, sent]).toEqual([
    'ERR_QUOTA_STORE',
    expect.stringContaining(message),
    [],
  ]);
  store.update('quota:q', (found) => void expect(found).toEqual(record));
});

test('a call that is cancelled while its charge is on the way is refunded', async () => {
  const memory = new MemoryStore();
  const slow = {
    update: (...args) =>
      new Promise((resolve) => setTimeout(resolve, 100)).then(() => memory.update(...args)),
  };
  const { burst, sent, limiter } = harness({ store: slow, quotaLimits });
  const controller = new AbortController();
  const [call] = await burst(1, '/a', { quotaKey: 'q', signal: controller.signal });
  await tick(150);
  controller.abort();
  await tick();
  expect(call.error.code).toBe('ERR_CANCELED');
  await tick(500);
  const usage = track(limiter.getQuota('q'));
  await tick(100);
  expect([sent.length, usage.value.used, jest.getTimerCount()]).toEqual([0, 0, 0]);
});

test('a store that errors for 500 ms fails none of 1,000 waiting quota calls, and one that stays down fails them all', async () => {
  const memory = new MemoryStore();
  let down = true;
  const store = {
    update: async (...args) => (down ? Promise.reject(new Error('down')) : memory.update(...args)),
  };
  const { burst, sent, limiter } = harness(
    { store, maxConcurrent: 5, onError() {}, quotaLimits: { q: { strategy: 'daily', maxCount: 5000 } } },
    () => [],
  );
  await burst(1000, '/a', { quotaKey: 'q' });
  await tick(500);
  down = false;
  await tick(100);
  expect([sent.length, (await limiter.getQuota('q')).used]).toEqual([1000, 1000]);

  down = true;
  const calls = await burst(1000, '/a', { quotaKey: 'q' });
  await tick(2000);
  expect(new Set(calls.map(({ error }) => error?.code))).toEqual(new Set(['ERR_QUOTA_STORE']));
});

test('a count that is set by hand after a loss is not raised again', async () => {
  let store = new MemoryStore();
  const [a, b] = [1, 2].map(() => worker({ update: (...args) => store.update(...args) }).limiter);
  await a.consumeQuota('q', 3);
  store = new MemoryStore();
  await b.setQuotaUsage('q', 1);
  expect((await a.getQuota('q')).used).toBe(1);
});

describe('declared limits on one store', () => {
  const slow = { limits: [{ max: 10, perMs: 60_000 }] };

  test('each hold, where two limiters have different ones', async () => {
    const store = new MemoryStore();
    const [a, b] = [slow, { limits: [{ max: 100, perMs: 1000 }] }].map((options) =>
      worker(store, options, () => []),
    );
    for (let round = 0; round < 4; round++, await tick(2000)) for (const { burst } of [a, b]) await burst(10);
    expect(sentBy([a, b])).toEqual([10, 40]);
  });

  test('with no baseURL are shared by host, and still hold over the whole limiter', async () => {
    const store = new MemoryStore();
    const [a, b, c] = [1, 2, 3].map(() => harness({ store, ...slow }, () => [], { baseURL: undefined }));
    await a.burst(8, 'https://one.test');
    await a.burst(8, 'https://two.test');
    await b.burst(12, 'https://three.test');
    await c.burst(8, 'https://one.test');
    await tick(1000);
    expect(sentBy([a, b, c])).toEqual([10, 10, 2]);
  });

  test('of concurrent requests hold across workers, and for each key with perKey', async () => {
    const workers = fleet(3, { limits: [{ max: 4, unit: 'concurrent-requests', perKey: true }] });
    for (const { burst } of workers) for (const url of ['/a', 'https://other.test']) await burst(5, url);
    await tick(20_000);
    expect(sentBy(workers).reduce((a, b) => a + b)).toBe(8);
  });
});

describe('a busy worker', () => {
  /** Two workers behind a store that takes a millisecond. The first has made 100 calls, one after another. */
  async function busy(options = {}) {
    const memory = new MemoryStore();
    const update = jest.fn((...args) =>
      new Promise((resolve) => setTimeout(resolve, 1)).then(() => memory.update(...args)),
    );
    const [a, b] = [() => [], undefined].map((auto) => harness({ store: { update }, ...options }, auto));
    const run = track(drive(100, 1, () => a.api.get('/items')));
    while (!run.settled) await tick(1);
    return { a, b, update };
  }

  test('leases calls ahead, and so asks the store for fewer than half of them', async () => {
    expect((await busy()).update.mock.calls.length).toBeLessThan(50);
  });

  test("hears of another's pause within a few calls", async () => {
    const { a, b } = await busy();
    await b.burst(1, '/items', { rateLimit: false });
    await tick(1);
    await b.sent[0].answer({ 'retry-after': '30', 'x-ratelimit-global': 'true' }, 429);
    await tick(1);
    await a.burst(100);
    await tick(29_000);
    expect(a.sent.length).toBeLessThanOrEqual(105);
  });

  test('hands back what it has not used, and then keeps no timer', async () => {
    const { b } = await busy({ limits: [{ max: 300, perMs: 600_000 }], enableProactiveThrottling: false });
    await tick(500);
    expect(jest.getTimerCount()).toBe(0);
    await b.burst(300);
    await tick(1000);
    expect(b.sent).toHaveLength(200);
  });
});
