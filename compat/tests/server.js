import express from 'express';
import { rateLimit } from 'express-rate-limit';
import { once } from 'node:events';

/** express-rate-limit on loopback, for the length of a test. `statuses` are forced on the first calls. */
export async function serve(t, { limit = 100, windowMs = 1000, statuses = [], headers = {} } = {}) {
  const seen = [];
  const app = express();
  app.use((_, response, next) => {
    response
      .set(headers)
      .on('finish', () => seen.push({ status: response.statusCode, at: performance.now() }));
    if (statuses.length) response.sendStatus(statuses.shift());
    else next();
  });
  app.use(rateLimit({ limit, windowMs, standardHeaders: 'draft-8', legacyHeaders: false }), (_, response) =>
    response.json({ ok: true }),
  );
  const server = app.listen(0, '127.0.0.1');
  await once(server, 'listening');
  t.after(() => (server.closeAllConnections(), server.close()));
  return {
    url: `http://127.0.0.1:${server.address().port}`,
    seen,
    statuses: () => seen.map(({ status }) => status),
  };
}
