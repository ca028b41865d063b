// Shape the soft delay yourself. Whatever it returns, admission still prevents the 429s.
import axios from 'axios';
import { attachRateLimit, noThrottle, type ThrottlingAlgorithm } from 'axios-quota';
import assert from 'node:assert/strict';
import { serveExpress } from './servers/frameworks.js';

/** Once half of the budget is gone, background calls slow down and leave the rest to the others. */
const yieldToUsers: ThrottlingAlgorithm = {
  evaluate: ({ remainingPercentage = 1 }, { requestUri }) =>
    remainingPercentage < 0.5 && requestUri.includes('/background')
      ? { delayMs: 200, reason: 'leaving room for users' }
      : noThrottle,
};

const server = await serveExpress({ limit: 10, windowMs: 60_000 });
const api = axios.create({ baseURL: server.url });
const delayed: string[] = [];
attachRateLimit(api, {
  throttlingAlgorithm: yieldToUsers,
  onThrottling: ({ delayMs, reason, requestUri }) =>
    delayed.push(`${requestUri} waited ${delayMs} ms: ${reason}`),
});

for (let call = 0; call < 5; call++) for (const path of ['/profile', '/background']) await api.get(path);
console.log(delayed.join('\n'));

assert.equal(delayed.length, 2);
await server.close();
