// A BullMQ worker that hands a job back until the API has room, and stops at once on SIGTERM.
// It needs redis-server on the PATH, and starts its own.
import axios from 'axios';
import { attachRateLimit, RateLimitExceededError } from 'axios-quota';
import { DelayedError, Queue, Worker } from 'bullmq';
import { Redis } from 'ioredis';
import assert from 'node:assert/strict';
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { serveExpress } from './servers/frameworks.js';
import { startRedis } from './servers/redis.js';

/** When a call that failed for a rate limit, or for a shutdown, may be made again. */
function retryTime(error: unknown): Date | undefined {
  if (error instanceof RateLimitExceededError) return error.retryAt ?? new Date();
  return axios.isAxiosError(error) ? error.response?.throttling?.retryAt : undefined;
}

function work(baseURL: string, redisURL: string) {
  const api = axios.create({ baseURL });
  const limiter = attachRateLimit(api, { maxWaitMs: 1000 });
  const connection = new Redis(redisURL, { maxRetriesPerRequest: null });

  const worker = new Worker(
    'items',
    async (job, token) => {
      try {
        await api.get(`/items/${job.data.id}`);
      } catch (error) {
        const retryAt = retryTime(error);
        if (!retryAt) throw error;
        await job.moveToDelayed(retryAt.getTime(), token);
        throw new DelayedError();
      }
    },
    { connection, concurrency: 10 },
  );

  process.once('SIGTERM', async () => {
    await Promise.all([worker.close(), limiter.close()]);
    await connection.quit();
  });
}

if (process.argv[2]) {
  work(process.argv[2], process.argv[3]);
} else {
  const redis = await startRedis();
  const server = await serveExpress({ limit: 10, windowMs: 3000 });
  const connection = new Redis(redis.url);
  const queue = new Queue('items', { connection });
  await queue.addBulk(Array.from({ length: 40 }, (_, id) => ({ name: 'fetch', data: { id } })));

  const worker = fork(process.argv[1], [server.url, redis.url]);
  while (server.log.length < 15) await sleep(20);
  const stoppedAt = performance.now();
  worker.kill('SIGTERM');
  const [code] = await once(worker, 'exit');
  const exitMs = Math.round(performance.now() - stoppedAt);

  const { completed, failed, delayed, waiting } = await queue.getJobCounts();
  console.log(`${completed} jobs done and ${delayed + waiting} left; the worker took ${exitMs} ms to exit`);
  await queue.close();
  await connection.quit();
  await Promise.all([server.close(), redis.stop()]);

  assert.deepEqual([code, failed, server.refusals], [0, 0, 0]);
  assert.deepEqual([completed, delayed + waiting], [server.log.length, 40 - completed]);
  assert.ok(exitMs < 1000);
}
