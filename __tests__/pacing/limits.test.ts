import { harness, tick, useFakeTime } from '../support/harness.js';

useFakeTime();
const instant = () => [];
const times = (sent) => sent.map(({ at }) => at - sent[0].at);

describe('declared limits', () => {
  test('allow at most 5 in any second, with 1 call at 0 ms and 9 at 930 ms', async () => {
    const { burst, sent } = harness({ limits: [{ max: 5, perMs: 1000 }] }, instant);
    await burst(1);
    await tick(930);
    await burst(9);
    await tick(2000);
    expect(times(sent)).toEqual([0, 930, 930, 930, 930, 1000, 1930, 1930, 1930, 1930]);
  });

  test('count a slot from when its request ended, or from a margin after it was sent', async () => {
    const { burst, sent } = harness({ limits: [{ max: 1, perMs: 1000 }], enableProactiveThrottling: false });
    await burst(3);
    await tick(80);
    await sent[0].answer();
    await tick(5000);
    expect(times(sent)).toEqual([0, 1080, 2330]);
  });

  test.each([
    [false, 1],
    [true, 2],
  ])('with perKey %s let %d of two hosts go', async (perKey, count) => {
    const { burst, sent } = harness({ limits: [{ max: 1, perMs: 1000, perKey }] }, instant);
    await burst(2);
    await burst(2, 'https://other.test/');
    expect(sent).toHaveLength(count);
  });

  test.each([
    ['size', { max: 3, perMs: 1000 }, [0, 0, 100, 1000, 1000, 1100]],
    ['window', { max: 2, perMs: 500 }, [0, 0, 500, 500, 1000, 1000]],
  ])('keep their counts, and the queue drains, when their %s is changed', async (_, limit, expected) => {
    const { burst, sent, limiter } = harness({ limits: [{ max: 2, perMs: 1000 }] }, instant);
    await burst(6);
    await tick(100);
    limiter.update({ limits: [limit] });
    await tick(5000);
    expect(times(sent)).toEqual(expected);
  });

  test('maxConcurrent caps the requests in flight', async () => {
    const { learn, burst, sent } = harness({ maxConcurrent: 2 });
    await learn({});
    await burst(5);
    expect(sent).toHaveLength(3);
    await sent[1].fail();
    expect(sent).toHaveLength(4);
  });
});

const tokens = (remaining, reset = '60') => ({
  'x-ratelimit-limit-tokens': '1000',
  'x-ratelimit-remaining-tokens': `${remaining}`,
  'x-ratelimit-reset-tokens': reset,
});
const costing = (tokens) => ({ quotaCost: { tokens } });

describe.each([
  ['a declared limit', { limits: [{ max: 1000, perMs: 1000, unit: 'tokens' }] }, {}],
  ['a declared limit per key', { limits: [{ max: 1000, perMs: 1000, unit: 'tokens', perKey: true }] }, {}],
  ["a server's limit", {}, tokens(500, '1')],
])('tokens under %s', (_, options, headers) => {
  test('a call that can never fit fails at once', async () => {
    const { learn, burst } = harness(options);
    await learn(headers, 200, '/items', costing(500));
    const [{ error }] = await burst(1, '/items', costing(1001));
    expect(error).toMatchObject({
      reason: 'cost-over-limit',
      message: expect.stringContaining('1000 tokens'),
    });
  });

  test('a large call is not starved by small ones, on its path or another', async () => {
    const { learn, burst, sent } = harness(options);
    await learn(headers, 200, '/items', costing(500));
    await burst(1, '/items', costing(900));
    await burst(5, '/items', costing(1));
    await burst(5, '/other', costing(1));
    await tick(1000);
    expect(sent[1].config.quotaCost).toEqual({ tokens: 900 });
  });
});

describe("a server's token budget", () => {
  test('has each stated cost reserved', async () => {
    const { learn, burst, sent } = harness();
    await learn(tokens(900), 200, '/items', costing(100));
    await burst(5, '/items', costing(400));
    expect(sent).toHaveLength(3);
  });

  test('has an unstated cost estimated from the drops', async () => {
    let left = 1000;
    const { burst, sent } = harness({}, () => [tokens((left -= 150))]);
    await burst(20);
    await tick(59_000);
    expect([sent.length, left]).toEqual([6, 100]);
  });

  test('that refills lets a call go as soon as it is covered, not when the bucket is full', async () => {
    const { learn, burst, sent } = harness({ quotaLowThreshold: 0 });
    await learn(tokens(200, '80s'), 200, '/items', costing(800));
    await burst(1, '/items', costing(250));
    await tick(6000);
    expect(times(sent)).toEqual([0, expect.closeTo(5000, -2)]);
  });
});
