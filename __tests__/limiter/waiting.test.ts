// Hooks and quotas beside the queue, on fake time.
import { ietf } from '../../examples/servers/apis.js';
import { MemoryStore } from '../../src/index.js';
import { sleep } from '../support/clock.js';
import { job, network, ok, refuse, simulate } from '../support/network.js';

simulate('priorities hold under a slow beforeSend', async () => {
  const net = network(() => ok());
  const api = net.client({ maxConcurrent: 1, beforeSend: () => sleep(300) });
  const calls = [api.get('/first')];
  for (const priority of [1, 3, 2, 5, 4]) {
    await sleep(40);
    calls.push(api.get(`/items/${priority}`, { rateLimit: { priority } }));
  }
  await Promise.all(calls);
  expect(net.log.map(({ path }) => path.at(-1)).join('')).toBe('t54321');
});

simulate('beforeSend may fetch an expiring token through the same instance, with one slot', async () => {
  const net = network(ietf(10, 3000));
  let [token, expiresAt] = [undefined, 0];
  const api = net.client({
    maxConcurrent: 1,
    async beforeSend({ url }) {
      if (url === '/token') return;
      if (performance.now() >= expiresAt)
        [token, expiresAt] = [
          api.post('/token').then(() => (expiresAt = performance.now() + 2000)),
          Infinity,
        ];
      await token;
    },
  });
  const { errors, seconds } = await job(60, Infinity, () => api.get('/items'));
  expect(errors).toEqual([]);
  expect(net.refusals()).toBe(0);
  expect(seconds).toBeLessThan(40);
});

for (const [where, store] of [
  ['in memory', () => undefined],
  ['in a store', () => new MemoryStore()],
])
  simulate(`a refund wakes the calls that wait for a quota ${where}`, async () => {
    const api = network(() => ok()).client({
      store: store(),
      quotaLimits: { q: { strategy: 'daily', maxCount: 100_000, whenExhausted: 'wait' } },
      actualCost: () => 100,
    });
    const { errors, seconds } = await job(200, Infinity, () =>
      api.get('/', { quotaKey: 'q', quotaCost: 4000 }),
    );
    expect(errors).toEqual([]);
    expect(seconds).toBeLessThan(5);
    expect((await api.limiter.getQuota('q')).used).toBe(20_000);
  });

simulate('a call that is refused five times costs its price once, and 1 for each refusal', async () => {
  let tries = 0;
  const api = network(() => (++tries > 5 ? ok() : refuse())).client({
    quotaLimits: { q: { strategy: 'daily', maxCount: 1000 } },
  });
  await api.get('/items', { quotaKey: 'q', quotaCost: 100 });
  expect((await api.limiter.getQuota('q')).used).toBe(105);
});
