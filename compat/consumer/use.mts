// Compiled and run both as an ES module and, copied to use.cts, as CommonJS.
import axios from 'axios';
import { attachRateLimit, QuotaExceededError, type RateLimitInfo } from 'axios-quota';
import { RedisStore } from 'axios-quota/redis';
import { SqliteStore } from 'axios-quota/sqlite';
import assert from 'node:assert/strict';

const api = axios.create({
  adapter: async (config) => ({
    status: 200,
    statusText: '',
    data: '',
    headers: { ratelimit: '"a";r=5;t=9' },
    config,
  }),
  rateLimit: { quotaLimits: { q: { strategy: 'daily', maxCount: 1 } } },
});
attachRateLimit(api);

async function main() {
  const info: RateLimitInfo | undefined = (await api.get('/a', { quotaKey: 'q', rateLimit: { priority: 1 } }))
    .rateLimit;
  assert.equal(info?.remaining, 5);
  await assert.rejects(
    api.get('/a', { quotaKey: 'q' }),
    (error) => error instanceof QuotaExceededError && error instanceof axios.AxiosError,
  );
  // @ts-expect-error a cost is a number, or amounts by unit
  await assert.rejects(api.get('/a', { quotaCost: 'much' }), /quotaCost/);
  assert.deepEqual([RedisStore.name, SqliteStore.name], ['RedisStore', 'SqliteStore']);
  console.log('ok');
}
void main();
