// Real rate-limiting middleware, on loopback.
import fastifyRateLimit from '@fastify/rate-limit';
import express from 'express';
import { rateLimit, type Options } from 'express-rate-limit';
import fastify from 'fastify';
import { listen } from './serve.js';

/** express-rate-limit, one limiter for each set of options. It sends the IETF's draft 8 unless told otherwise. */
export function serveExpress(...limiters: Partial<Options>[]) {
  const app = express();
  for (const options of limiters)
    app.use(rateLimit({ standardHeaders: 'draft-8', legacyHeaders: false, ...options }));
  return listen(app.use((_, response) => response.json({ ok: true })));
}

export async function serveFastify(max: number, timeWindow: number) {
  const app = fastify();
  await app.register(fastifyRateLimit, { max, timeWindow });
  await app.get('*', async () => ({ ok: true })).ready();
  return listen(app.routing);
}
