import { HttpService } from '@nestjs/axios';
import axios from 'axios';
import { attachRateLimit } from 'axios-quota';
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { firstValueFrom, timeout } from 'rxjs';
import { serve } from './server.js';

for (const adapter of ['http', 'fetch']) {
  const skip = adapter === 'fetch' && axios.VERSION.startsWith('1.6.') && 'this axios has no fetch adapter';

  test(
    `axios ${axios.VERSION} on Node ${process.versions.node}, ${adapter} adapter: a burst draws no 429, and an abort ends a wait`,
    { skip },
    async (t) => {
      const server = await serve(t, { limit: 5 });
      const api = axios.create({ baseURL: server.url, adapter });
      const bodies = [];
      attachRateLimit(api, { onRateLimitInfo: ({ response }) => bodies.push(response.data) });
      await Promise.all(Array.from({ length: 10 }, () => api.get('/')));
      await assert.rejects(api.get('/', { signal: AbortSignal.timeout(10) }), axios.isCancel);
      assert.deepEqual([server.statuses(), bodies], [Array(10).fill(200), Array(10).fill({ ok: true })]);
    },
  );

  test(`${adapter} adapter: a POST whose redirect is refused is carried out once`, { skip }, async (t) => {
    const server = await serve(t, { statuses: [303, 429], headers: { location: '/receipt' } });
    const api = axios.create({ baseURL: server.url, adapter });
    attachRateLimit(api);
    await assert.rejects(api.post('/orders'), ({ response }) => response.status === 429);
    assert.deepEqual(server.statuses(), [303, 429]);
  });
}

test('@nestjs/axios is paced, and unsubscribing takes a request out of the queue', async (t) => {
  const server = await serve(t, { limit: 3 });
  const http = new HttpService(axios.create({ baseURL: server.url }));
  const limiter = attachRateLimit(http.axiosRef);
  await Promise.all(Array.from({ length: 6 }, () => firstValueFrom(http.get('/'))));
  await assert.rejects(firstValueFrom(http.get('/').pipe(timeout(10))), { name: 'TimeoutError' });
  await new Promise(setImmediate);
  assert.deepEqual([server.statuses(), limiter.getState().queued], [Array(6).fill(200), 0]);
});
