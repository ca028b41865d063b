// Large backlogs, many keys, and the size of the package.
import { buildSync } from 'esbuild';
import { setTimeout as delay } from 'node:timers/promises';
import { gzipSync } from 'node:zlib';
import { clock, count, median, table, times } from './support/report.js';
import { attachRateLimit, axios } from './support/subject.js';

function client(options, headers = (): object => ({})) {
  const adapter = async (config) => (
    await gate.promise,
    { status: 200, data: '', config, headers: headers() }
  );
  const gate = {
    promise: Promise.resolve(),
    open() {},
    shut: () => (gate.promise = new Promise((resolve) => (gate.open = resolve))),
  };
  const api = axios.create({ baseURL: 'https://api.example.com', adapter });
  return { api, gate, limiter: attachRateLimit(api, options) };
}

/** Microseconds per request to queue a backlog of mixed priorities, and then to drain it or abort it. */
async function backlog(size: number, abort: boolean) {
  gc();
  const { api, gate } = client({ maxConcurrent: 10 });
  const controller = new AbortController();
  gate.shut();
  const ms = await clock(async () => {
    const calls = Array.from({ length: size }, (_, n) =>
      api.get('/items', { signal: controller.signal, rateLimit: { priority: (n * 7) % 10 } }),
    );
    await new Promise(setImmediate);
    if (abort) controller.abort();
    gate.open();
    await Promise.allSettled(calls);
  });
  return (ms * 1000) / size;
}

const rows = [];
for (const abort of [false, true]) {
  const [small, large] = [[], []];
  for (let n = 0; n < 3; n++) small.push(await backlog(10_000, abort), await backlog(10_000, abort));
  for (let n = 0; n < 3; n++) large.push(await backlog(100_000, abort));
  const [a, b] = [median(small), median(large)];
  rows.push({
    backlog: abort ? 'aborted through one signal' : 'drained',
    '10,000': `${count(a)} µs`,
    '100,000': `${count(b)} µs`,
    ratio: times(b / a),
  });
}
table('Cost per request in a backlog', rows);

/** Microseconds for each of so many tasks, which make one call each. */
async function tasks(size: number) {
  const { api, limiter } = client({ maxConcurrent: 10 });
  const schedule = (_, n) => limiter.schedule(() => api.get('/items'), { priority: n % 10 });
  return (1000 * (await clock(() => Promise.all(Array.from({ length: size }, schedule))))) / size;
}
const few = [];
for (let n = 0; n < 21; n++) few.push(await tasks(1000));
const many = await tasks(100_000);
table('Cost per task of schedule', [
  { '1,000': `${count(median(few))} µs`, '100,000': `${count(many)} µs`, ratio: times(many / median(few)) },
]);

const limiters = [];
async function retained(traffic: string, config, headers) {
  const heap = () => (gc(), gc(), process.memoryUsage().heapUsed);
  const before = heap();
  const { api, limiter } = client({}, headers);
  // Kept to the end, or one row would be credited with freeing the one before.
  limiters.push(limiter);
  for (let n = 0; n < 100_000; n++) await api.get('/items', config(n));
  // A stub adapter gives timers no turn, as a socket would.
  await delay(20);
  return {
    traffic,
    'heap left': `${((heap() - before) / 1e6).toFixed(1)} MB`,
    'keys at hand': count(limiter.getState().stateKeys.length),
  };
}
const ietf = (left: number, name = 'default') => ({
  ratelimit: `"${name}";r=${left};t=3600`,
  'ratelimit-policy': `"${name}";q=100;w=3600`,
});
const host = (n) => ({ baseURL: `https://host-${n}.example.com` });
table('Memory after 100,000 requests', [
  await retained('each to a new host', host, () => ietf(99)),
  await retained(
    'each with a new credential',
    (n) => ({ headers: { Authorization: `Bearer token-${n}` } }),
    () => ietf(99),
  ),
  await retained('each to a new host, whose window it empties', host, () => ietf(0)),
  await retained(
    'each answered with a new policy name',
    () => ({}),
    () => ietf(99, `${Math.random()}`),
  ),
]);

const size = (options) => {
  const { outputFiles } = buildSync({
    entryPoints: ['../dist/esm/index.js'],
    bundle: true,
    minify: true,
    format: 'esm',
    write: false,
    ...options,
  });
  return `${(gzipSync(outputFiles[0].contents, { level: 9 }).length / 1000).toFixed(1)} kB`;
};
table('The main entry, minified and gzipped', [
  {
    'with its dependencies, less axios': size({ external: ['axios'] }),
    'its own code': size({ packages: 'external' }),
  },
]);
