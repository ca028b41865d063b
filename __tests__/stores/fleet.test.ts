// Real processes, sharing a real store, against a real server.
import { buildSync } from 'esbuild';
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { wechat } from '../../examples/servers/apis.js';
import { serveExpress } from '../../examples/servers/frameworks.js';
import { startRedis } from '../../examples/servers/redis.js';
import { listen, serve } from '../../examples/servers/serve.js';
import { describeRedis } from '../support/redis.js';

// Compiled once, since dozens of processes start from it.
const WORKER = 'node_modules/.cache/axios-quota/worker.mjs';
beforeAll(() => {
  const entryPoints = ['__tests__/support/worker.ts'];
  buildSync({
    entryPoints,
    outfile: WORKER,
    bundle: true,
    format: 'esm',
    platform: 'node',
    packages: 'external',
  });
});

const children = [];
let server;
afterEach(async () => {
  for (const child of children.splice(0)) child.kill('SIGKILL');
  await server.close();
});

/** Starts a process for each job, sets them all off together, and returns them with the promise of their results. */
async function launch(jobs) {
  const workers = jobs.map((job) => fork(WORKER, [JSON.stringify(job)]));
  children.push(...workers);
  await Promise.all(workers.map((worker) => once(worker, 'message')));
  const results = Promise.all(
    workers.map(
      (worker) =>
        new Promise((resolve) =>
          worker
            .on('message', resolve)
            .on('close', () => resolve({}))
            .send('go'),
        ),
    ),
  );
  return { workers, results };
}
const run = async (jobs) => (await launch(jobs)).results;
const four = (job) => [0, 1, 2, 3].map(job);
const total = (results, end) => results.reduce((sum, ends) => sum + (ends[end] ?? 0), 0);
const instant = () => 0;

/** `fresh` gives the settings of a store with nothing in it; `skew` is how far apart the workers' clocks are. */
function promises(fresh, skewMs) {
  const racers = (store, strategy, maxCount) =>
    four(() => ({
      ...store,
      url: server.url,
      calls: maxCount * 0.6,
      concurrency: 8,
      options: { quotaLimits: { q: { strategy, maxCount } } },
      config: { quotaKey: 'q' },
    }));

  test.each([
    ['lifetime', 1000],
    ['sliding-hour', 200],
  ])(
    'four processes racing for a %s quota of %d put exactly that on the wire',
    async (strategy, maxCount) => {
      server = await listen((_, response) => response.end(), instant);
      const results = await run(racers(fresh(), strategy, maxCount));
      expect([server.log.length, total(results, 'ok'), total(results, 'ERR_QUOTA_EXCEEDED')]).toEqual([
        maxCount,
        maxCount,
        maxCount * 1.4,
      ]);
    },
  );

  test('with workers killed along the way, never more', async () => {
    let workers = [];
    server = await listen((_, response) => {
      if (server.log.length % 150 === 149) workers.pop()?.kill('SIGKILL');
      response.end();
    }, instant);
    const store = fresh();
    const first = await launch(racers(store, 'lifetime', 1000));
    workers = first.workers.slice(1);
    await first.results;
    await run(racers(store, 'lifetime', 1000).slice(2));
    // Each of the three took at most its eight charged calls with it.
    expect(workers).toEqual([]);
    expect(server.log.length).toBeLessThanOrEqual(1000);
    expect(server.log.length).toBeGreaterThanOrEqual(1000 - 3 * 8);
  });

  test('four processes with no other options draw no 429, and each gets a share', async () => {
    server = await serveExpress({ limit: 40, windowMs: 1000 });
    const store = fresh();
    const results = await run(
      four((n) => ({ ...store, url: `${server.url}/${n}`, calls: 40, skewMs: (n - 2) * skewMs })),
    );
    expect([server.refusals, total(results, 'ok')]).toEqual([0, 160]);
    expect(new Set(server.log.slice(0, 80).map(({ path }) => path)).size).toBe(4);
  });

  test('declared limits hold across the fleet', async () => {
    server = await serve(wechat(20, 500));
    const store = fresh();
    await run(
      four((n) => ({
        ...store,
        url: server.url,
        calls: 20,
        skewMs: n * skewMs,
        options: { limits: [{ max: 20, perMs: 500 }] },
      })),
    );
    expect([server.refusals, server.log.length]).toEqual([0, 80]);
  });

  test('four processes that reserve too much or too little end with the sum of the true costs', async () => {
    let sum = 0;
    server = await listen((_, response) => {
      const tokens = 0.25 * ((server.log.length * 37) % 400);
      sum += tokens;
      response.end(JSON.stringify({ tokens }));
    }, instant);
    const job = { ...fresh(), url: server.url, trueCosts: true };
    const limit = (maxCount) => ({ quotaLimits: { q: { strategy: 'lifetime', maxCount, unit: 'tokens' } } });
    const costing = (tokens) => ({ quotaKey: 'q', quotaCost: { tokens } });
    await run(
      four((n) => ({
        ...job,
        calls: 100,
        concurrency: 8,
        options: limit(1e9),
        config: costing(n % 2 ? 500 : 1),
      })),
    );
    // A last call fits exactly, and one a little larger does not.
    const fits = async (tokens) =>
      total(await run([{ ...job, calls: 1, options: limit(sum + 10), config: costing(tokens) }]), 'ok');
    expect([await fits(10.125), await fits(10)]).toEqual([0, 1]);
  });

  test('a cap on concurrent requests holds across the fleet, through a kill', async () => {
    const open = new Set();
    const filled = Promise.withResolvers();
    let [most, workers] = [0, []];
    server = await listen(async (request, response) => {
      most = Math.max(most, open.add(response).size);
      // No answer comes until the cap has been reached, however slow the machine is.
      if (most === 3) filled.resolve();
      await filled.promise;
      response.on('close', () => open.delete(response));
      if (server.log.length > 20 && request.url === '/0') return workers[0].kill('SIGKILL');
      setTimeout(() => (open.delete(response), response.end()), 20);
    }, instant);
    const store = fresh();
    const options = { limits: [{ max: 3, unit: 'concurrent-requests' }] };
    const fleet = await launch(four((n) => ({ ...store, url: `${server.url}/${n}`, calls: 40, options })));
    workers = fleet.workers;
    expect([total(await fleet.results, 'ok'), most]).toEqual([120, 3]);
  });

  test('a pause that one worker was given holds the others, and outlives it', async () => {
    server = await listen((_, response) =>
      response.writeHead(429, { 'retry-after': 600, 'x-ratelimit-global': 'true' }).end(),
    );
    const job = { ...fresh(), url: server.url, calls: 1, options: { maxWaitMs: 10_000 } };
    await run([job]);
    const results = await run([job, { ...job, skewMs }]);
    expect([server.log.length, total(results, 'ERR_RATE_LIMIT_EXCEEDED')]).toEqual([1, 2]);
  });
}

describe('a fleet on SQLite', () => {
  const dir = mkdtempSync(join(tmpdir(), 'axios-quota-'));
  let files = 0;
  afterAll(() => rmSync(dir, { recursive: true }));
  promises(() => {
    const sqlite = join(dir, `${files++}.db`);
    // The file is new, so the workers race to set it up too.
    return { sqlite };
  }, 0);
});

describeRedis('a fleet on Redis', () => {
  let redis;
  beforeAll(async () => (redis = await startRedis()));
  afterAll(() => redis.stop());
  promises(() => ({ redis: redis.url, prefix: `${Math.random()}:` }), 4000);
});
