// A fleet whose store goes away, on fake time.
import { MemoryStore } from '../../src/index.js';
import { sleep } from '../support/clock.js';
import { job, network, ok, simulate } from '../support/network.js';

/** Runs workers with a backlog each, cuts their store after 2 s, and gives the calls sent once all have noticed. */
async function sentWithoutStore(workers, limits) {
  const shared = new MemoryStore();
  let isCut = false;
  const store = {
    update: async (key, change) => (isCut ? new Promise(() => {}) : shared.update(key, change)),
  };
  const net = network(() => ok(), { leg: () => 50 });
  const stop = new AbortController();
  const jobs = Array.from({ length: workers }, () => {
    const api = net.client({ store, limits, onError() {} });
    return job(500, 10, () => api.get('/items', { signal: stop.signal }));
  });
  await sleep(2000);
  isCut = true;
  await sleep(5000);
  const from = net.log.length;
  await sleep(20_000);
  stop.abort();
  await Promise.all(jobs);
  return net.log.slice(from);
}

describe('when the store is gone', () => {
  for (const workers of [4, 12])
    simulate(`${workers} workers each keep to their share of a declared rate`, async () => {
      const sent = await sentWithoutStore(workers, [{ max: 8, perMs: 1000 }]);
      expect(sent.length).toBeLessThanOrEqual(8 * 20 + workers);
      expect(sent.length).toBeGreaterThan(8 * 20 * 0.8);
    });

  simulate('workers each keep to their share of a declared cap', async () => {
    const sent = await sentWithoutStore(4, [{ max: 8, unit: 'concurrent-requests' }]);
    expect(Math.max(...sent.map(({ beside }) => beside + 1))).toBe(8);
  });
});
