import { harness, HOST, ietf, useFakeTime } from '../support/harness.js';

useFakeTime();
const two = {
  RateLimit: '"hour";r=20;t=900, "second";r=5;t=1',
  'RATELIMIT-POLICY': '"hour";q=1000, "second";q=10',
};

test('response.rateLimit is the tightest limit, on an error too', async () => {
  const { learn } = harness();
  expect((await learn(two)).value.rateLimit).toMatchObject({ policyName: 'hour', remainingPercentage: 0.02 });
  expect((await learn(ietf(9, 5), 404, '/a', { rateLimit: false })).error.response.rateLimit).toMatchObject({
    remaining: 9,
  });
  expect((await learn({}, 200, '/a', { rateLimit: false })).value.rateLimit).toBeUndefined();
});

test('onRateLimitInfo gets each response with limits, its body parsed, after its slot is released', async () => {
  const seen = [];
  const onRateLimitInfo = (event) => seen.push({ ...event, inFlight: limiter.getState().inFlight });
  const { burst, limiter } = harness({ onRateLimitInfo }, () => [two, 500, '{"a":1}']);
  await burst(1, '/items?token=x');
  expect(seen).toMatchObject([
    {
      rateLimitInfo: { policyName: 'hour' },
      limits: [{}, {}],
      requestUri: `https://${HOST}/items`,
      stateKey: HOST,
      response: { data: { a: 1 } },
      inFlight: 0,
    },
  ]);
});

test('onQuotaLow fires each time, and is crossed once a window', async () => {
  const events = [];
  const { learn } = harness({ onQuotaLow: (event) => events.push(event), enableProactiveThrottling: false });
  for (const remaining of [10, 9, 8, 99, 5]) await learn(ietf(remaining, 60, 100));
  expect(
    events.map(({ remainingPercentage, crossed, source }) => [remainingPercentage, crossed, source]),
  ).toEqual([
    [0.09, true, 'server'],
    [0.08, false, 'server'],
    [0.05, true, 'server'],
  ]);
});

test.each(['onRateLimitInfo', 'onQuotaLow', 'isRateLimited', 'parseHeaders'])(
  'an error in %s goes to onError, and costs no response',
  async (hook) => {
    const error = new Error('bug');
    const onError = jest.fn();
    const fail = () => {
      throw error;
    };
    const call = await harness({ [hook]: fail, onError }).learn(ietf(1, 5, 100));
    expect([call.value.rateLimit.remaining, onError.mock.calls]).toEqual([1, [[error]]]);
  },
);

test('each transform runs once, though the body is parsed early', async () => {
  const transform = jest.fn((data) => data + 1);
  const { burst } = harness({ isRateLimited: () => false }, () => [{}, 200, 1]);
  const [{ value }] = await burst(1, '/a', { transformResponse: [transform, transform] });
  expect([value.data, transform.mock.calls.length, value.config.transformResponse]).toEqual([
    3,
    2,
    [transform, transform],
  ]);
});

test('parseHeaders reads a private dialect, and leaves the rest to the built-in ones', async () => {
  const parseHeaders = (headers) => ({
    limits: [{ remaining: Number(headers['x-calls-left']), resetSeconds: 9 }],
  });
  const { learn, burst, sent } = harness({ parseHeaders });
  expect((await learn(ietf(7, 9))).value.rateLimit.remaining).toBe(7);
  expect((await learn({ 'X-Calls-Left': '0' })).value.rateLimit).toMatchObject({
    remaining: 0,
    quotaUnit: 'requests',
  });
  await burst(1);
  expect(sent).toHaveLength(2);
});
