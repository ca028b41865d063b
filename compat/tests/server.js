import express from 'express';
import { rateLimit } from 'express-rate-limit';
import { once } from 'node:events';
import { text } from 'node:stream/consumers';

const FAILURE = { code: 'internal_server_error', message: 'Failed', error: { message: 'Failed' } };

/**
 * express-rate-limit on loopback, for the length of a test. `statuses` are forced on the first calls, and
 * one in `failEvery` of those that the limit lets through gets a 500. The others are `carriedOut`.
 */
export async function serve(
  t,
  { limit = 100, windowMs = 1000, statuses = [], headers = {}, failEvery = Infinity } = {},
) {
  const seen = [];
  const carriedOut = [];
  let passed = 0;
  const app = express();
  app.use((_, response, next) => {
    response
      .set(headers)
      .on('finish', () => seen.push({ status: response.statusCode, at: performance.now() }));
    if (statuses.length) response.status(statuses.shift()).json(FAILURE);
    else next();
  });
  app.use(rateLimit({ limit, windowMs, standardHeaders: 'draft-8', legacyHeaders: false }));
  app.use(async (request, response) => {
    if (++passed % failEvery === 0) return response.status(500).json(FAILURE);
    carriedOut.push(/item-\d+/.exec(await text(request))?.[0]);
    response.json({ ok: true });
  });
  const server = app.listen(0, '127.0.0.1');
  await once(server, 'listening');
  t.after(() => (server.closeAllConnections(), server.close()));
  return {
    url: `http://127.0.0.1:${server.address().port}`,
    seen,
    carriedOut,
    statuses: () => seen.map(({ status }) => status),
  };
}
