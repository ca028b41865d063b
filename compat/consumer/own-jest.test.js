// A consumer's own Jest, with no configuration.
const axios = require('axios');
const { attachRateLimit } = require('axios-quota');

test("a backlog drains on the consumer's fake timers", async () => {
  jest.useFakeTimers();
  const adapter = jest.fn(async (config) => ({
    status: 200,
    headers: { ratelimit: '"a";r=0;t=60' },
    config,
  }));
  const api = axios.create({ adapter, headers: { Authorization: 'Bearer x' } });
  attachRateLimit(api, { maxWaitMs: 100_000 });
  const calls = Promise.all([api.get('/a'), api.get('/a')]);
  await jest.advanceTimersByTimeAsync(59_000);
  expect(adapter).toHaveBeenCalledTimes(1);
  await jest.advanceTimersByTimeAsync(1000);
  expect(await calls).toHaveLength(2);
});
