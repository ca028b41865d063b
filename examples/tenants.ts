// A service whose tenants each have a plan, under one overall quota, and take turns at the API.
import axios from 'axios';
import { attachRateLimit, QuotaExceededError } from 'axios-quota';
import assert from 'node:assert/strict';
import { listen } from './servers/serve.js';

const server = await listen((_, response) => response.end());
const allowances = new Map([
  ['all', 100],
  ['tenant:bulk', 40],
  ['tenant:small', 5],
]);

const api = axios.create({ baseURL: server.url });
const limiter = attachRateLimit(api, {
  maxConcurrent: 2,
  // Asked for each call, so a new tenant or a changed plan needs no update.
  quotaLimits: (key) =>
    allowances.has(key) ? { strategy: 'monthly', maxCount: allowances.get(key)! } : undefined,
});

const call = (tenant: string) =>
  api
    .get(`/${tenant}`, { quotaKey: [`tenant:${tenant}`, 'all'], rateLimit: { group: tenant } })
    .catch((error) => {
      if (!(error instanceof QuotaExceededError)) throw error;
    });
await Promise.all([...Array.from({ length: 60 }, () => call('bulk')), call('small')]);

const place = server.log.findIndex(({ path }) => path === '/small') + 1;
const { used } = await limiter.getQuota('all');
console.log(
  `The small tenant's call was made last, and served in place ${place}. ${used} of 61 calls were charged overall.`,
);

assert.deepEqual([place < 6, used], [true, 41]);
await server.close();
