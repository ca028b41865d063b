// What binds in a record of each format, on fake time.
import { readFileSync } from 'node:fs';
import { MemoryStore } from '../../src/index.js';
import { harness, ietf, tick, useFakeTime } from '../support/harness.js';

/** Just after the fixtures were written. */
useFakeTime('2100-01-15T12:00:01Z');

const fixture = (format, key) =>
  JSON.parse(
    JSON.parse(readFileSync(`__tests__/fixtures/format-${format}.redis.json`, 'utf8'))[`axios-quota:${key}`]
      .text,
  );

function storeWith(key, record) {
  const store = new MemoryStore();
  store.update(key, () => ({ text: JSON.stringify(record), counts: [], ttlMs: Infinity }));
  return store;
}

/** The second after which each of three calls is sent. */
async function sendTimes(options, url = '/items', defaults = {}) {
  const { burst, sent } = harness(options, undefined, defaults);
  const start = performance.now();
  await burst(3, url);
  await tick(1_800_500);
  return sent.map(({ at }) => Math.round((at - start) / 1000));
}

describe('of format 1', () => {
  const record = fixture(1, 'pace:api.test');
  const [budget] = record.budgets;

  test('a pause binds', async () => {
    expect(
      (await sendTimes({ store: storeWith('pace:api.test', { ...record, budgets: [] }) }, '/other'))[0],
    ).toBe(1799);
  });

  test('what is left binds, less the calls that were in flight, until the reset', async () => {
    const flights = [{ route: { name: '/items get', head: '/items' }, count: 1 }];
    const budgets = [{ ...budget, lowest: 9, counted: 2 }];
    const store = storeWith('pace:api.test', { ...record, pause: undefined, budgets, flights });
    const { burst, sent, limiter } = harness({
      store,
      throttlingAlgorithm: { evaluate: () => ({ delayMs: 0 }) },
    });
    await burst(3);
    await tick(20_000);
    expect([sent.length, limiter.getState().limits[0].resetSeconds]).toEqual([1, expect.closeTo(1779, 0)]);
  });

  test.each([
    ['limits:api.test', {}],
    ['limits:localhost', { baseURL: undefined }],
  ])('the declared limit in %s binds', async (key, defaults) => {
    const options = {
      store: storeWith(key, fixture(1, 'limits:api.test')),
      limits: [{ max: 1, perMs: 60_000 }],
    };
    expect((await sendTimes(options, 'https://api.test/items', defaults))[0]).toBe(59);
  });
});

test('format 2 binds without its hints', async () => {
  const record = { ...fixture(2, 'pace:api.test'), hints: { revision: -1, scopes: 'of another shape' } };
  expect((await sendTimes({ store: storeWith('pace:api.test', record) }))[0]).toBe(1799);
});

test("another release's hints are left in place while it changes them, and for a minute more", async () => {
  const store = new MemoryStore();
  const { api } = harness({ store }, () => []);
  const stored = (change?) => {
    let parsed;
    store.update('pace:api.test', (record) => {
      parsed = { ...JSON.parse(record.text), ...change };
      return change && { text: JSON.stringify(parsed), counts: [] };
    });
    return parsed;
  };
  const revisionAfterCall = async () => (await api.get('/items'), await tick(1000), stored().hints.revision);

  const ours = await revisionAfterCall();
  stored({ hints: { revision: -1, learned: 1 } });
  expect(await revisionAfterCall()).toBe(ours);
  stored({ hints: { revision: -1, learned: 2 } });
  expect(await revisionAfterCall()).toBe(-1);
  await tick(60_000);
  expect(await revisionAfterCall()).toBe(ours);
});

test('a quota is still written in format 1, so that the release before reads it', async () => {
  const store = new MemoryStore();
  const { api } = harness({ store, quotaLimits: { q: { strategy: 'lifetime', maxCount: 9 } } }, () => [
    ietf(5, 60),
  ]);
  await api.get('/items', { quotaKey: 'q', quotaCost: 2 });
  let record;
  store.update('quota:q', (found) => void (record = found));
  expect([JSON.parse(record.text), record.counts]).toMatchObject([
    { version: 1, counters: [{ id: 'lifetime:requests', windowKey: 'lifetime' }] },
    [2],
  ]);
});
