import { harness } from './harness.js';
import { slidingHour } from './strategies.js';

/** The options that the fixtures were written with, in the year 2100, so that they never expire. */
export const FIXTURE_OPTIONS = {
  quotaStrategies: [slidingHour],
  limits: [{ max: 1, perMs: 60_000 }],
  quotaLimits: {
    search: [
      { strategy: 'monthly', maxCount: 100 },
      { strategy: 'lifetime', maxCount: 1000, unit: 'tokens' },
    ],
    upload: { strategy: 'sliding-hour', maxCount: 5 },
  },
};

/** The fixtures are what released versions wrote. They are never edited, and every later version has to open them. */
export async function expectFixture(store) {
  const onError = jest.fn();
  const { api, limiter } = harness({ ...FIXTURE_OPTIONS, store, onError, maxWaitMs: 0 });
  expect((await limiter.consumeQuota('search', { tokens: 1 })).limits).toMatchObject([
    { used: 4, resetAt: new Date('2100-02-01') },
    { used: 751.5 },
  ]);
  expect(await limiter.consumeQuota('upload')).toMatchObject({ used: 3 });
  await expect(api.get('/items')).rejects.toMatchObject({ code: 'ERR_RATE_LIMIT_EXCEEDED' });
  expect(limiter.getState('api.test').limits).toMatchObject([
    { policyName: 'hourly', quota: 60, remaining: 0 },
  ]);
  await expect(api.get('https://other.test')).rejects.toMatchObject({
    rateLimitInfo: { policyName: 'declared' },
  });
  expect(onError).not.toHaveBeenCalled();
}
