// Count calls against a contract, and refuse before anything is sent.
import axios from 'axios';
import { attachRateLimit, QuotaExceededError } from 'axios-quota';
import assert from 'node:assert/strict';
import { listen } from './servers/serve.js';

const server = await listen((_, response) => response.end());

const api = axios.create({
  baseURL: server.url,
  rateLimit: {
    quotaLimits: {
      youtube: [
        { strategy: 'daily', maxCount: 250, timeZone: 'America/Los_Angeles' },
        { strategy: 'monthly', maxCount: 5000, resetDay: 15 },
      ],
    },
  },
});
const limiter = attachRateLimit(api);

// A search costs 100 units, so two of these fit.
const searches = await Promise.allSettled(
  [1, 2, 3].map(() => api.get('/search', { quotaKey: 'youtube', quotaCost: 100 })),
);
for (const search of searches) {
  console.log(
    search.status === 'rejected' && search.reason instanceof QuotaExceededError
      ? search.reason.message
      : search.status,
  );
}
await api.get('/videos', { quotaKey: 'youtube' });
console.table((await limiter.getQuota('youtube')).limits);

assert.equal(server.log.length, 3);
await server.close();
