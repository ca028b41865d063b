import { MemoryStore } from '../../src/index.js';
import { harness, ietf, tick, useFakeTime } from '../support/harness.js';

useFakeTime('2027-03-10T12:00:00Z');
const daily = (maxCount, rest = {}) => ({ strategy: 'daily', maxCount, ...rest });
const used = (limiter, ...keys) => Promise.all(keys.map(async (key) => (await limiter.getQuota(key)).used));

describe.each([
  ['with no store', () => undefined],
  ['in a store', () => new MemoryStore()],
])('%s', (_, store) => {
  const client = (quotaLimits) => harness({ store: store(), quotaLimits }, () => []);

  test('a function is asked for each call, so a tenant is added or changed at once', async () => {
    const plans = new Map([['ann', daily(1)]]);
    const { burst } = client((key) => plans.get(key));
    const codes = async (quotaKey) =>
      (await burst(2, '/a', { quotaKey })).map(({ error }) => error?.code ?? error?.message);
    expect(await codes('ann')).toEqual([undefined, 'ERR_QUOTA_EXCEEDED']);
    expect(await codes('bob')).toEqual(
      Array(2).fill(
        expect.stringContaining('quotaKey must be one that quotaLimits() has limits for, got "bob"'),
      ),
    );
    plans.set('bob', daily(2)).set('ann', daily(2));
    expect([await codes('bob'), await codes('ann')]).toEqual([
      [undefined, undefined],
      [undefined, 'ERR_QUOTA_EXCEEDED'],
    ]);
  });

  test.each([
    [() => daily(-1), 'quotaLimits("ann").maxCount must be'],
    [async () => daily(1), 'quotaLimits("ann") must be a plain object'],
  ])('a function that returns a bad limit rejects the call (%#)', async (quotaLimits, message) => {
    expect((await client(quotaLimits).burst(1, '/a', { quotaKey: 'ann' }))[0].error.message).toContain(
      message,
    );
  });

  test.each([
    ['first', (tenant) => [tenant, 'all']],
    ['last', (tenant) => ['all', tenant, tenant]],
  ])('a tenant that is refused, named %s, takes nothing from the overall quota', async (_, keys) => {
    const { get, limiter, sent } = client((key) => daily(key === 'all' ? 10 : 4));
    const calls = ['ann', 'bob', 'cy'].flatMap((tenant) =>
      Array.from({ length: 50 }, () => get('/a', { quotaKey: keys(tenant) })),
    );
    await tick();
    const [all, ...tenants] = await used(limiter, 'all', 'ann', 'bob', 'cy');
    expect([sent.length, all, tenants.reduce((a, b) => a + b), Math.max(...tenants)]).toEqual([
      10, 10, 10, 4,
    ]);
    expect(calls[49].error).toMatchObject({ code: 'ERR_QUOTA_EXCEEDED', quotaKey: 'ann' });
  });

  test('a list waits for whichever quota is spent', async () => {
    const { burst, sent, limiter } = client({ ann: daily(9), all: daily(1, { whenExhausted: 'wait' }) });
    await burst(2, '/a', { quotaKey: ['ann', 'all'] });
    expect(await used(limiter, 'ann')).toEqual([1]);
    await tick(12 * 3_600_000);
    expect(sent).toHaveLength(2);
  });

  test('an empty list is a mistake', async () => {
    expect((await client({}).burst(1, '/a', { quotaKey: [] }))[0].error.message).toContain(
      'at least one key',
    );
  });

  test('no count is forgotten within its period, among 20,000 tenants', async () => {
    const { limiter } = client(() => daily(5));
    for (let n = 0; n < 20_000; n++) await limiter.consumeQuota(`tenant ${n}`, 2);
    expect(await used(limiter, 'tenant 0', 'tenant 9999')).toEqual([2, 2]);
  });
});

describe('groups', () => {
  const as = (group, priority = 0) => ({ rateLimit: { group, priority } });

  test("one group's single call behind another's 2,000 goes in the next turn", async () => {
    const { burst, sent } = harness({ maxConcurrent: 1 });
    await burst(2000, '/big', as('big'));
    for (let n = 0; n < 50; n++) await sent[n].answer();
    await burst(1, '/small', as('small'));
    for (let n = 50; n < 52; n++) await sent[n].answer();
    expect(sent.slice(51).map(({ url }) => url)).toContain('/small');
  });

  test('take turns within a priority, on a budget too', async () => {
    const { burst, learn, sent } = harness();
    await learn(ietf(0, 5));
    for (const group of 'abc') await burst(2, `/items?${group}`, as(group));
    await burst(2, '/items?u', as('u', 1));
    await tick(5000);
    await sent[1].answer(ietf(99, 5));
    expect(
      sent
        .slice(1)
        .map(({ url }) => url.at(-1))
        .join(''),
    ).toBe('uuabcabc');
  });
});
