// Costs that are known only from the answer.
import { MemoryStore } from '../../src/index.js';
import { harness, tick, useFakeTime } from '../support/harness.js';
import { slidingHour } from '../support/strategies.js';

useFakeTime('2027-03-10T12:00:00Z');
const tokens = (maxCount, strategy = 'daily') => ({ strategy, maxCount, unit: 'tokens' });
const hooks = { estimateCost: () => ({ tokens: 50 }), actualCost: ({ data }) => ({ tokens: data.used }) };
const costs = (used) => () => [{}, 200, { used }];
const used = async (limiter, key = 'q') => (await limiter.getQuota(key)).limits.map((limit) => limit.used);

describe.each([
  ['with no store', () => undefined],
  ['in a store', () => new MemoryStore()],
])('%s', (_, store) => {
  const client = (q, options = {}, auto?) =>
    harness({ store: store(), quotaLimits: { q }, ...hooks, ...options }, auto, { quotaKey: 'q' });

  test.each([1, 20])(
    '50 tokens reserved and 700 used of 1,000 lets two calls go, %d at a time',
    async (atOnce) => {
      const { burst, sent, limiter } = client(tokens(1000), {}, costs(700));
      for (let n = 0; n < 20; n += atOnce) await burst(atOnce);
      expect([sent.length, await used(limiter), limiter.getState().queued]).toEqual([2, [1400], 0]);
    },
  );

  test('too large a reservation is given back, and quotaCost outranks the estimate', async () => {
    const { burst, limiter, sent } = client([tokens(1000), { strategy: 'daily', maxCount: 9 }]);
    await burst(1, '/a', { quotaCost: { tokens: 900 } });
    expect(await used(limiter)).toEqual([900, 1]);
    await sent[0].answer({}, 200, { used: 10 });
    expect(await used(limiter)).toEqual([10, 1]);
  });

  test('a budget can be in dollars', async () => {
    const options = { estimateCost: () => 0.05, actualCost: () => 0.1 };
    const { api, limiter } = client({ strategy: 'monthly', maxCount: 5 }, options, () => []);
    for (let n = 0; n < 3; n++) await api.get('/a');
    expect([await used(limiter), (await limiter.adjustQuota('q', -0.1)).used]).toEqual([[0.3], 0.2]);
  });

  test('a correction goes to the period that was charged, and so not to the next', async () => {
    const { burst, sent, limiter } = client(tokens(1000));
    await burst(1);
    await tick(13 * 3_600_000);
    await limiter.consumeQuota('q', { tokens: 5 });
    await sent[0].answer({}, 200, { used: 700 });
    expect(await used(limiter)).toEqual([5]);
  });

  test.each([
    ['throws', () => JSON.parse('{')],
    ['returns a negative amount', () => ({ tokens: -1 })],
    ['returns NaN', () => NaN],
    ['returns text', () => '700'],
    ['returns a promise', async () => ({ tokens: 700 })],
  ])('a hook that %s goes to onError, and the reservation stands', async (_, actualCost) => {
    const onError = jest.fn();
    const { api, limiter } = client(tokens(1000), { actualCost, onError }, () => []);
    await api.get('/a');
    expect([await used(limiter), onError.mock.calls.length]).toEqual([[50], 1]);
  });

  test('an estimate that fails costs the call what it would with none', async () => {
    const onError = jest.fn();
    const { api, limiter } = client(
      { strategy: 'daily', maxCount: 9 },
      { estimateCost: () => -1, actualCost: undefined, onError },
      () => [],
    );
    await api.get('/a');
    expect([await used(limiter), onError.mock.calls[0][0].message]).toEqual([
      [1],
      expect.stringContaining('estimateCost'),
    ]);
  });

  test('adjustQuota goes past the limit and stops at 0, and is no request', async () => {
    const { limiter } = client([tokens(100), { strategy: 'daily', maxCount: 9 }]);
    expect(await limiter.adjustQuota('q', { tokens: 150 })).toMatchObject({ used: 150, remaining: 0 });
    expect(await used(limiter)).toEqual([150, 0]);
    await limiter.adjustQuota('q', { tokens: -999 });
    expect(await used(limiter)).toEqual([0, 0]);
    await expect(limiter.adjustQuota('q', NaN)).rejects.toThrow('delta must be a finite number');
    await expect(limiter.adjustQuota('q', { token: 1 })).rejects.toThrow('{ tokens: n }');
  });

  test('adjustQuota lets calls that wait for the reset go', async () => {
    const { burst, sent, limiter } = client({ ...tokens(100), whenExhausted: 'wait' }, {}, costs(100));
    await burst(2);
    await limiter.adjustQuota('q', { tokens: -60 });
    await tick();
    expect(sent).toHaveLength(2);
  });

  test("a strategy of the user's own is charged the excess", async () => {
    const { api, limiter } = client(
      tokens(100, 'sliding-hour'),
      { quotaStrategies: [slidingHour] },
      costs(700),
    );
    await api.get('/a');
    expect(await used(limiter)).toEqual([700]);
  });

  describe.each([false, true])('a declared limit in that unit, with perKey %s,', (perKey) => {
    const limits = [{ max: 1000, perMs: 60_000, unit: 'tokens', perKey }];

    test('is corrected by actualCost', async () => {
      const { burst, sent } = client(tokens(1e9), { limits }, costs(990));
      await burst(1);
      await burst(1);
      await tick(59_000);
      expect(sent).toHaveLength(1);
    });

    test('is corrected by adjustQuota, either way', async () => {
      const { burst, sent, limiter } = client(tokens(1e9), { limits, actualCost: undefined }, () => []);
      await burst(1);
      await limiter.adjustQuota('q', { tokens: 940 });
      await burst(1);
      expect(sent).toHaveLength(1);
      await limiter.adjustQuota('q', { tokens: -500 });
      await tick();
      expect(sent).toHaveLength(2);
    });
  });
});
