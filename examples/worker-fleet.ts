// Four processes that behave as one client. It needs redis-server on the PATH, and starts its own.
import axios from 'axios';
import { attachRateLimit } from 'axios-quota';
import { RedisStore } from 'axios-quota/redis';
import { Redis } from 'ioredis'; // or createClient from redis
import assert from 'node:assert/strict';
import { serveExpress } from './servers/frameworks.js';
import { runAgain } from './servers/processes.js';
import { startRedis } from './servers/redis.js';

async function worker(baseURL: string, redisURL: string) {
  const redis = new Redis(redisURL);
  const api = axios.create({ baseURL });
  attachRateLimit(api, { store: new RedisStore(redis) });

  await Promise.all(Array.from({ length: 20 }, (_, id) => api.get(`/items/${id}`)));
  console.log(`worker ${process.pid} is done`);
  await redis.quit();
}

if (process.argv[2]) {
  await worker(process.argv[2], process.argv[3]);
} else {
  const redis = await startRedis();
  const server = await serveExpress({ limit: 20, windowMs: 1000 });
  await Promise.all([1, 2, 3, 4].map(() => runAgain(server.url, redis.url))).finally(redis.stop);
  console.log(`${server.log.length} calls, ${server.refusals} refusals`);

  assert.equal(server.refusals, 0);
  await server.close();
}
