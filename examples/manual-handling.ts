// Have the headers read for you, and decide for yourself when to wait.
import axios from 'axios';
import { attachRateLimit } from 'axios-quota';
import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { serveExpress } from './servers/frameworks.js';

const server = await serveExpress({ limit: 3, windowMs: 1000 });

const api = axios.create({ baseURL: server.url });
attachRateLimit(api, {
  enableProactiveThrottling: false,
  quotaLowThreshold: 0.5,
  onQuotaLow: ({ crossed, remainingPercentage }) =>
    crossed && console.log(`  low: ${Math.round(remainingPercentage * 100)}% left`),
});

for (let page = 1; page <= 5; page++) {
  const { rateLimit } = await api.get('/items', { params: { page } });
  console.log(`page ${page}: ${rateLimit?.remaining} of ${rateLimit?.quota} left`);
  if (rateLimit?.remaining === 0) await sleep((rateLimit.resetSeconds ?? 1) * 1000);
}

assert.equal(server.refusals, 0);
await server.close();
