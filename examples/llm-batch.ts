// A batch under request and token limits that refill continuously, for each model. Pass 50000 for the full size.
import axios from 'axios';
import { attachRateLimit } from 'axios-quota';
import assert from 'node:assert/strict';
import { openai } from './servers/apis.js';
import { serve } from './servers/serve.js';

const calls = Number(process.argv[2] ?? 1500);
const server = await serve(openai(400, 120_000, 1000));

const api = axios.create({ baseURL: server.url });
const limiter = attachRateLimit(api, { maxConcurrent: 100 });

const running = new Set<Promise<unknown>>();
let mostHeld = 0;
for (let n = 0; n < calls; n++) {
  // The producer waits for the queue, so memory stays flat however long the batch is.
  await limiter.onQueueBelow(50);
  const body = { model: n % 2 ? 'large' : 'small', tokens: n % 100 ? 300 : 10_000 };
  const call = api.post('/v1/chat/completions', body, {
    quotaCost: { tokens: body.tokens }, // without this, the cost is estimated
  });
  running.add(call);
  void call.then(() => running.delete(call));
  mostHeld = Math.max(mostHeld, running.size);
}
await Promise.all(running);
console.log(`${calls} calls, ${server.refusals} refusals, never more than ${mostHeld} in memory`);

const tooLarge = api.post('/v1/chat/completions', { model: 'large' }, { quotaCost: { tokens: 500_000 } });
await tooLarge.catch((error) => console.log(error.message));

assert.equal(server.refusals, 0);
await server.close();
