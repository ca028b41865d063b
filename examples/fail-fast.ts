// Reject instead of waiting, as a web handler would, by throwing from onThrottling.
import axios from 'axios';
import { attachRateLimit, RateLimitExceededError } from 'axios-quota';
import assert from 'node:assert/strict';
import { serveExpress } from './servers/frameworks.js';

const server = await serveExpress({ limit: 3, windowMs: 60_000 });

const api = axios.create({ baseURL: server.url });
attachRateLimit(api, {
  onThrottling(event) {
    throw new RateLimitExceededError(event);
  },
});

for (let call = 1; call <= 5; call++) {
  try {
    await api.get('/items');
    console.log(`call ${call}: answered`);
  } catch (error) {
    if (!(error instanceof RateLimitExceededError)) throw error;
    console.log(`call ${call}: not sent (${error.reason}); try again at ${error.retryAt?.toISOString()}`);
  }
}

assert.equal(server.log.length, 3);
await server.close();
