// What reaches the server, and what becomes of the sockets, when calls wait or go twice.
import axios from 'axios';
import { Agent } from 'node:http';
import { text } from 'node:stream/consumers';
import { freePort } from '../../examples/servers/redis.js';
import { listen } from '../../examples/servers/serve.js';
import { attachRateLimit, createRateLimiter } from '../../src/index.js';
import { eventually, kept } from '../support/servers.js';

const LARGE = 'x'.repeat(200_000);
const serving = (handler) => kept(listen(handler, () => 0));

/** Refuses the first try at each URL with a large body, and echoes the body of the second. */
function refusingOnce() {
  const tried = new Set();
  return serving(async (request, response) => {
    const body = await text(request);
    if (tried.has(request.url)) return response.end(body || 'done');
    tried.add(request.url);
    response.writeHead(429, { 'retry-after-ms': 20 }).end(LARGE);
  });
}

function client({ url }, options = {}, defaults = {}) {
  const api = axios.create({ baseURL: url, ...defaults });
  return Object.assign(api, { limiter: attachRateLimit(api, options) });
}

test.each([
  ['URLSearchParams', new URLSearchParams(), (params, page) => params.set('page', page)],
  ['an object', { page: [] }, (params, page) => (params.page[0] = page)],
])('params that are %s are read when the call is made', async (_, params, turn) => {
  const server = await serving((request, response) => response.end(request.url.at(-1)));
  const api = client(server, { maxConcurrent: 1 });
  const answers = [1, 2, 3].map((page) => (turn(params, page), api.get('/', { params })));
  expect((await Promise.all(answers)).map(({ data }) => data)).toEqual([1, 2, 3]);
});

test('a refused stream frees its socket for the other calls', async () => {
  const defaults = { responseType: 'stream', httpAgent: new Agent({ maxSockets: 4 }) };
  const api = client(await refusingOnce(), {}, defaults);
  const calls = Array.from({ length: 8 }, async (_, id) => text((await api.get(`/items/${id}`)).data));
  expect(await Promise.all(calls)).toEqual(Array(8).fill('done'));
});

describe.each([
  [
    'axios',
    (server, options, signal) => client(server, options).get('/', { responseType: 'stream', signal }),
  ],
  ['fetch', ({ url }, options, signal) => createRateLimiter(options).createFetch()(url, { signal })],
])('through %s, a refused body', (_, get) => {
  const HUGE = 'x'.repeat(3_900_000);

  test('is taken off its socket while the call waits', async () => {
    let isOut = false;
    const server = await serving((_, response) =>
      response.writeHead(429, { 'retry-after': 50 }).end(HUGE, () => (isOut = true)),
    );
    const abort = new AbortController();
    const call = get(server, {}, abort.signal);
    await eventually(() => isOut);
    abort.abort();
    await expect(call).rejects.toBeDefined();
  });

  test('still reaches a caller whose call cannot go again', async () => {
    const server = await serving((_, response) => response.writeHead(429, { 'retry-after': 50 }).end(LARGE));
    const response = await get(server, { maxWaitMs: 1000 }).catch((error) => error.response);
    expect(await text(response.body ?? response.data)).toHaveLength(LARGE.length);
  });
});

test('a body that beforeSend changes between attempts goes with its own length', async () => {
  const bodies = ['short', 'a good deal longer'];
  const api = client(await refusingOnce(), { beforeSend: (config) => (config.data = bodies.shift()) });
  expect((await api.post('/', 'first')).data).toBe('a good deal longer');
});

test.each(['http', 'fetch'])(
  'calls that never connect through the %s adapter cost nothing',
  async (adapter) => {
    const quotaLimits = { q: { strategy: 'daily', maxCount: 100 } };
    const api = client({ url: `http://127.0.0.1:${await freePort()}` }, { quotaLimits }, { adapter });
    const ends = await Promise.allSettled(Array.from({ length: 10 }, () => api.get('/', { quotaKey: 'q' })));
    expect(ends.map(({ status }) => status)).toEqual(Array(10).fill('rejected'));
    expect((await api.limiter.getQuota('q')).used).toBe(0);
  },
);
