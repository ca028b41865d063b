import axios from 'axios';
import { setupCache } from 'axios-cache-interceptor';
import MockAdapter from 'axios-mock-adapter';
import { attachRateLimit } from 'axios-quota';
import axiosRetry from 'axios-retry';
import assert from 'node:assert/strict';
import { test } from 'node:test';
import * as rax from 'retry-axios';
import { serve } from './server.js';

const RETRIES = {
  'axios-retry': (api) => axiosRetry(api),
  'retry-axios'(api) {
    api.defaults.raxConfig = { retry: 3, retryDelay: 1, backoffType: 'static' };
    rax.attach(api);
  },
};

for (const order of ['before', 'after']) {
  function client(baseURL, plugin, maxCount) {
    const api = axios.create({ baseURL, quotaKey: 'q' });
    const other = order === 'before' && plugin(api);
    const limiter = attachRateLimit(api, {
      maxConcurrent: 1,
      maxWaitMs: 10_000,
      quotaLimits: { q: { strategy: 'lifetime', maxCount } },
    });
    const books = async () => [(await limiter.getQuota('q')).used, limiter.getState().inFlight];
    return { api, books, other: order === 'after' ? plugin(api) : other };
  }

  for (const [name, plugin] of Object.entries(RETRIES)) {
    test(`${name} added ${order}: each attempt is admitted and charged, and our errors are not retried`, async (t) => {
      const server = await serve(t, { statuses: [429, 500] });
      const { api, books } = client(server.url, plugin, 3);
      let attempts = 0;
      api.interceptors.request.use((config) => (attempts++, config));
      await api.get('/');
      await assert.rejects(api.get('/'), { code: 'ERR_QUOTA_EXCEEDED' });
      assert.deepEqual([server.statuses(), attempts, await books()], [[429, 500, 200], 3, [3, 0]]);
    });
  }

  test(`axios-cache-interceptor added ${order}: a hit on an empty budget returns now, uncharged, and our errors do not hang it`, async (t) => {
    const server = await serve(t, { limit: 1, windowMs: 600_000 });
    const { api, books } = client(server.url, setupCache, 5);
    await api.get('/');
    assert.equal((await api.get('/')).cached, true);
    const misses = await Promise.allSettled([api.get('/other'), api.get('/other')]);
    assert.deepEqual(
      misses.map(({ reason }) => reason.code),
      Array(2).fill('ERR_RATE_LIMIT_EXCEEDED'),
    );
    assert.deepEqual([server.statuses(), await books()], [[200], [1, 0]]);
  });

  test(`axios-mock-adapter added ${order}: its headers are read and its calls are counted`, async () => {
    const { api, books, other: mock } = client('https://api.test', (api) => new MockAdapter(api), 5);
    mock.onGet('/').reply(200, {}, { 'X-RateLimit-Remaining': '0', 'X-RateLimit-Reset': '600' });
    assert.equal((await api.get('/')).rateLimit.remaining, 0);
    await assert.rejects(api.get('/'), { code: 'ERR_RATE_LIMIT_EXCEEDED' });
    assert.deepEqual([mock.history.get.length, await books()], [1, [1, 0]]);
  });
}
