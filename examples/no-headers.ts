// An API that announces nothing, and refuses with a 200: declare its limits, and say what a refusal looks like.
import axios from 'axios';
import { attachRateLimit } from 'axios-quota';
import assert from 'node:assert/strict';
import { wechat } from './servers/apis.js';
import { serve } from './servers/serve.js';

const server = await serve(wechat(10, 1000));

const api = axios.create({ baseURL: server.url, quotaKey: 'messages' });
const limiter = attachRateLimit(api, {
  limits: [{ max: 10, perMs: 1000 }],
  maxConcurrent: 5,
  isRateLimited: ({ data }) => data.errcode === 45011 && { retryAfterMs: 60_000 },
  quotaLimits: {
    messages: { strategy: 'daily', maxCount: 25, timeZone: 'Asia/Shanghai', whenExhausted: 'wait' },
  },
});

const stop = new AbortController();
const calls = Array.from({ length: 26 }, () => api.post('/message/send', {}, { signal: stop.signal }));
await Promise.all(calls.slice(0, 25));
console.log(
  `${server.log.length} sent, ${server.refusals} refused, ${limiter.getState().queued} waiting for tomorrow`,
);

// A real job would simply keep waiting.
stop.abort();
await Promise.allSettled(calls);

assert.equal(server.refusals, 0);
await server.close();
