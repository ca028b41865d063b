// `schedule`, on fake time.
import { ietf, openai, skewed } from '../../examples/servers/apis.js';
import { fixedWindow, slidingWindow } from '../../examples/servers/limiters.js';
import { MemoryStore } from '../../src/index.js';
import { onFakeTime, sleep } from '../support/clock.js';
import { job, network, ok, refuse, silent, simulate } from '../support/network.js';

/** Schedules all the tasks at once, and gives the longest that one of their calls waited. */
async function scheduled(api, tasks, before = () => sleep(2)) {
  let waitedMs = 0;
  const result = await job(tasks, Infinity, (n) =>
    api.limiter.schedule(async () => {
      await before();
      const { throttling } = await api.post(`/items/${n}`, {});
      waitedMs = Math.max(waitedMs, throttling.waitedMs);
    }),
  );
  expect(result.errors).toEqual([]);
  return { ...result, waitedMs };
}

const declared = { limits: [{ max: 3, perMs: 1000 }] };

test.each([
  ['a window', () => ietf(20, 60_000), {}, 200, 540],
  ['a large window', () => ietf(500, 10_000), {}, 4000, 70],
  ['a window of one call', () => ietf(1, 30_000), {}, 10, 270],
  ['a sliding log', () => ietf(50, 15_000, slidingWindow(50, 15_000)), {}, 500, 135],
  ['epoch resets', () => skewed(30, 20_000, 700), {}, 450, 280],
  ['a bucket', () => openai(60, 1e9, 60_000), {}, 300, 240],
  ['a store', () => ietf(20, 30_000), { store: new MemoryStore() }, 200, 270],
  ['a declared limit', () => silent(slidingWindow(3, 1000)), declared, 270, 89],
  [
    'a declared minute',
    () => silent(slidingWindow(40, 60_000)),
    { limits: [{ max: 40, perMs: 60_000 }] },
    400,
    540,
  ],
  ['a cap', () => () => ok(), { maxConcurrent: 2 }, 200, 7.5],
])('under %s, a job runs at full speed and its calls hardly wait', (_, server, options, tasks, shortest) =>
  onFakeTime(async () => {
    const net = network(server(), { service: () => 40 });
    const { seconds, waitedMs } = await scheduled(net.client(options), tasks);
    expect(net.refusals()).toBe(0);
    expect(seconds).toBeLessThan(1.15 * shortest);
    expect(waitedMs).toBeLessThanOrEqual(5000);
  }),
);

simulate('room is kept for a task that works for a moment before it calls', async () => {
  const api = network(ietf(10, 30_000)).client();
  await api.get('/items');
  await scheduled(api, 1);
  expect((await scheduled(api, 60, () => sleep(400))).waitedMs).toBeLessThanOrEqual(5000);
});

simulate("room is kept for an SDK's retry of a 500", async () => {
  const limited = ietf(20, 60_000);
  let answers = 0;
  const api = network((call, now) => ({
    ...limited(call, now),
    ...(++answers % 25 === 0 && { status: 500 }),
  })).client();
  const retry = () => sleep(500).then(() => api.get('/items', { rateLimit: { maxWaitMs: 10_000 } }));
  const { errors } = await job(90, Infinity, () =>
    api.limiter.schedule(() => api.get('/items').catch(retry)),
  );
  expect(errors).toEqual([]);
});

simulate('against a server that states nothing, few calls wait long', async () => {
  const net = network(silent(fixedWindow(10, 1000)));
  const { seconds, waitedMs } = await scheduled(net.client(), 600);
  expect(seconds).toBeLessThan(60 * 1.4);
  expect(waitedMs).toBeLessThan(6000);
});

simulate('on a free server tasks run side by side', async () => {
  const net = network(() => ok(), { service: () => 1000 });
  expect((await scheduled(net.client(), 200)).seconds).toBeLessThan(5);
});

test.each([
  ['throws', () => Promise.reject(new Error('no'))],
  ['hangs', () => new Promise(() => {})],
  ['calls nothing', () => sleep(60_000)],
])('a task that %s holds up no others', (_, task) =>
  onFakeTime(async () => {
    const api = network(ietf(1000, 60_000)).client();
    for (let round = 0; round < 2; round++) {
      for (let n = 0; n < 30; n++) api.limiter.schedule(task).catch(() => {});
      expect((await scheduled(api, 20)).seconds).toBeLessThan(1);
    }
  }),
);

simulate('a task gives its result or its error, and may schedule another', async () => {
  const { limiter } = network(() => ok()).client({ maxConcurrent: 1 });
  const error = new Error('no');
  expect(await limiter.schedule(() => limiter.schedule(() => 7))).toBe(7);
  await expect(
    limiter.schedule(() => {
      throw error;
    }),
  ).rejects.toBe(error);
  await expect(limiter.schedule(7)).rejects.toThrow('the task in schedule() must be a function');
  await expect(limiter.schedule(() => 7, { weight: 2 })).rejects.toThrow('weight is not an option');
});

simulate('tasks start by priority, and groups take turns', async () => {
  const api = network(ietf(1, 1000)).client();
  const started = [];
  const add = (name, options) => api.limiter.schedule(() => (started.push(name), api.get('/items')), options);
  await Promise.all([
    ...['a1', 'a2', 'a3', 'b1', 'b2'].map((name) => add(name, { group: name[0] })),
    add('urgent', { priority: 1 }),
  ]);
  expect(started).toEqual(['urgent', 'a1', 'b1', 'a2', 'b2', 'a3']);
});

simulate('a task that is aborted while it waits never starts', async () => {
  const api = network(ietf(1, 50_000)).client();
  await scheduled(api, 1);
  const [stop, task, reason] = [new AbortController(), jest.fn(), new Error('enough')];
  setTimeout(() => stop.abort(reason), 1000);
  for (let n = 0; n < 2; n++)
    await expect(api.limiter.schedule(task, { signal: stop.signal })).rejects.toBe(reason);
  await sleep(100_000);
  expect(task).not.toHaveBeenCalled();
});

simulate('tasks whose calls would be rejected start, and hear so', async () => {
  const api = network(() => refuse({ ratelimit: '"a";r=0;t=80000' })).client();
  const { errors, seconds } = await job(20, Infinity, () => api.limiter.schedule(() => api.post('/items')));
  expect(errors).toHaveLength(20);
  expect(seconds).toBeLessThan(5);
});

simulate('tasks wait for a quota that is to be waited for', async () => {
  const quotaLimits = { q: { strategy: 'daily', maxCount: 5, whenExhausted: 'wait' } };
  const api = network(() => ok()).client({ quotaLimits, onThrottling() {} });
  const all = job(25, Infinity, () => api.limiter.schedule(() => api.get('/items', { quotaKey: 'q' })));
  await sleep(60_000);
  expect(api.limiter.getState().queued).toBeLessThan(10);
  expect((await all).errors).toEqual([]);
});
