// A sync against a Slack-like API: each method has a limit of its own, and says so only by refusing.
// Run it with DEBUG=axios-quota to watch each rate being learned.
import axios from 'axios';
import { attachRateLimit } from 'axios-quota';
import assert from 'node:assert/strict';
import { slack } from './servers/apis.js';
import { serve } from './servers/serve.js';

const server = await serve(
  slack({ 'conversations.history': 10, 'users.info': 40, 'chat.postMessage': 100 }, 1000),
);

const api = axios.create({ baseURL: server.url, headers: { Authorization: 'Bearer example-token' } });
attachRateLimit(api);

const start = performance.now();
async function each(method: string, count: number) {
  const responses = await Promise.all(
    Array.from({ length: count }, (_, id) => api.post(`/${method}`, { id })),
  );
  const resent = responses.filter(({ throttling }) => throttling!.attempts > 1).length;
  console.log(
    `${method}: ${count} calls, ${resent} sent again, done after ${((performance.now() - start) / 1000).toFixed(1)} s`,
  );
  return responses;
}

// A refusal holds only its own method, so the messages do not wait for the histories.
const responses = await Promise.all([
  each('conversations.history', 50),
  each('users.info', 120),
  each('chat.postMessage', 60),
]);

assert.ok(responses.flat().every(({ data }) => data.ok));
await server.close();
