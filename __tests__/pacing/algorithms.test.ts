import { EvenThrottlingAlgorithm, noThrottle, PercentageThrottlingAlgorithm } from '../../src/index.js';
import { harness, HOST, ietf, tick, useFakeTime } from '../support/harness.js';

useFakeTime();
const info = (remaining, resetSeconds, quota = 100) => ({
  policyName: 'p',
  quotaUnit: 'requests',
  remaining,
  resetSeconds,
  quota,
});

describe('PercentageThrottlingAlgorithm', () => {
  test.each([
    [15, 30, 0],
    [8, 30, 600],
    [3, 30, 2100],
    [1, 60, 5000],
    [9, 0.5, 0],
  ])('with %d of 100 left and %d s to go, delays by %d ms', (remaining, reset, delayMs) => {
    expect(new PercentageThrottlingAlgorithm().evaluate(info(remaining, reset)).delayMs).toBe(delayMs);
  });

  test('does not delay when the quota is unknown', () => {
    expect(new PercentageThrottlingAlgorithm().evaluate({ ...info(1, 60), quota: undefined })).toBe(
      noThrottle,
    );
  });

  test('takes a threshold, a factor and a cap, and refuses bad ones', () => {
    expect(
      new PercentageThrottlingAlgorithm({ threshold: 0.5, factor: 2, maxDelayMs: 1e5 }).evaluate(info(40, 30))
        .delayMs,
    ).toBe(6000);
    expect(() => new PercentageThrottlingAlgorithm({ threshold: 10 })).toThrow(RangeError);
  });

  test('is the default', async () => {
    const { learn, burst, sent } = harness();
    await learn(ietf(8, 30, 100));
    await burst(1);
    await tick(599);
    expect(sent).toHaveLength(1);
    await tick(1);
    expect(sent).toHaveLength(2);
  });
});

test('EvenThrottlingAlgorithm spaces concurrent callers over the time to the reset', async () => {
  const { learn, burst, sent } = harness({ throttlingAlgorithm: new EvenThrottlingAlgorithm() });
  await learn(ietf(4, 10, 5));
  await burst(4);
  await tick(9000);
  expect(sent.map(({ at }) => Math.round((at - sent[0].at) / 10) * 10)).toEqual([0, 2000, 4000, 6000, 8000]);
});

describe('a custom algorithm', () => {
  test('sees the budget as of now, less what is in flight', async () => {
    const evaluate = jest.fn(() => noThrottle);
    const { learn, burst } = harness({ throttlingAlgorithm: { evaluate } });
    await learn(ietf(50, 30, 100));
    await tick(10_000);
    await burst(3, '/items?secret=1');
    expect(evaluate).toHaveBeenLastCalledWith(expect.objectContaining({ remaining: 48, resetSeconds: 20 }), {
      requestUri: `https://${HOST}/items`,
      stateKey: HOST,
    });
  });

  test('cannot let more through than the budget covers', async () => {
    const { learn, burst, sent } = harness({ throttlingAlgorithm: { evaluate: () => noThrottle } });
    await learn(ietf(1, 30, 100));
    await burst(3);
    expect(sent).toHaveLength(2);
  });

  test('that throws rejects the request, and leaves nothing behind', async () => {
    const error = new Error('bug');
    const evaluate = () => {
      throw error;
    };
    const { burst, sent, limiter } = harness({ throttlingAlgorithm: { evaluate } });
    const calls = await burst(2);
    await sent[0].answer(ietf(5, 30));
    calls.push(...(await burst(1)));
    expect(calls.map((call) => call.error)).toEqual([undefined, error, error]);
    expect(limiter.getState()).toMatchObject({ inFlight: 0, queued: 0 });
  });
});
