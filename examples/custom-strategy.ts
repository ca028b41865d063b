// Two strategies of your own: one from a calendar rule, and a sliding window with data of its own.
import axios from 'axios';
import { attachRateLimit, periodStrategy, type QuotaStrategy } from 'axios-quota';
import assert from 'node:assert/strict';
import { listen } from './servers/serve.js';

const HOUR = 3_600_000;

const hourly = periodStrategy('hourly', (now) => {
  const hour = Math.floor(now / HOUR);
  return { key: String(hour), resetAt: (hour + 1) * HOUR };
});

const slidingSecond: QuotaStrategy = {
  name: 'sliding-second',
  tryAcquire(counter, maxCount, { now, cost }) {
    const log = ((counter.data ?? []) as [at: number, cost: number][]).filter(([at]) => at > now - 1000);
    counter.count = log.reduce((sum, [, cost]) => sum + cost, 0);
    counter.resetAt = (log[0]?.[0] ?? now) + 1000;
    if (counter.count + cost > maxCount) return false;
    counter.count += cost;
    counter.data = [...log, [now, cost]];
    return true;
  },
};

const server = await listen((_, response) => response.end());
const api = axios.create({ baseURL: server.url });
const limiter = attachRateLimit(api, {
  quotaStrategies: [hourly, slidingSecond],
  quotaLimits: {
    reports: { strategy: 'hourly', maxCount: 100 },
    uploads: { strategy: 'sliding-second', maxCount: 2, whenExhausted: 'wait' },
  },
});

await api.get('/report', { quotaKey: 'reports', quotaCost: 30 });
console.log('reports:', await limiter.getQuota('reports'));

const start = Date.now();
await Promise.all(
  [1, 2, 3].map((n) =>
    api
      .post('/upload', {}, { quotaKey: 'uploads' })
      .then(() => console.log(`upload ${n} after ${Date.now() - start} ms`)),
  ),
);

assert.ok(Date.now() - start >= 1000);
await server.close();
