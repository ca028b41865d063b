import axios from 'axios';
import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { ietf } from '../../examples/servers/apis.js';
import { listen, serve } from '../../examples/servers/serve.js';
import { attachRateLimit } from '../../src/index.js';
import { kept } from '../support/servers.js';

test("timeout is the network's, and does not count the wait", async () => {
  const { url } = await kept(serve(ietf(1, 2000)));
  const api = axios.create({ baseURL: url, timeout: 1500 });
  attachRateLimit(api);
  expect((await Promise.all([api.get('/'), api.get('/')])).map(({ status }) => status)).toEqual([200, 200]);
});

test('AbortSignal.timeout bounds the wait too', async () => {
  const server = await kept(serve(ietf(1, 600_000)));
  const api = axios.create({ baseURL: server.url });
  attachRateLimit(api);
  await api.get('/');
  await expect(api.get('/', { signal: AbortSignal.timeout(20) })).rejects.toMatchObject({
    code: 'ERR_CANCELED',
  });
  expect(server.log).toHaveLength(1);
});

test('after a redirect the limits belong to the last host', async () => {
  const last = await kept(serve(ietf(1, 600_000)));
  const first = await kept(listen((_, response) => response.writeHead(302, { location: last.url }).end()));
  const api = axios.create();
  const limiter = attachRateLimit(api);
  await api.get(first.url);
  expect([first, last].map(({ url }) => limiter.getState(new URL(url).host).limits.length)).toEqual([0, 1]);
  expect(limiter.getState()).toMatchObject({ inFlight: 0, queued: 0 });
});

test("the fetch adapter keeps the config's own fetch", async () => {
  const fetch = jest.fn(async () => new Response('{}', { headers: { ratelimit: '"a";r=4' } }));
  const api = axios.create({ adapter: 'fetch', env: { fetch } });
  attachRateLimit(api);
  const { url } = await kept(serve(ietf(1, 1000)));
  expect((await api.get(url)).rateLimit.remaining).toBe(4);
});

test('a request with no URL is refused as axios refuses it, and not charged', async () => {
  const fetch = jest.fn();
  const [bare, api] = [1, 2].map(() => axios.create({ adapter: 'fetch', env: { fetch } }));
  const limiter = attachRateLimit(api, { quotaLimits: { q: { strategy: 'daily', maxCount: 1 } } });
  const { code, message } = await bare.get(undefined).catch((error) => error);
  await expect(api.get(undefined, { quotaKey: 'q' })).rejects.toMatchObject({ code, message });
  expect(fetch).not.toHaveBeenCalled();
  expect((await limiter.getQuota('q')).used).toBe(0);
});

test("a request with no URL still reaches an adapter of the user's own", async () => {
  const api = axios.create({ adapter: async (config) => ({ status: 200, data: config.params, config }) });
  attachRateLimit(api);
  expect((await api.request({ params: { id: 7 } })).data).toEqual({ id: 7 });
});

test('a script stays alive for its backlog, and then exits, though its window has an hour to run', async () => {
  const script = `
    import axios from 'axios';
    import { attachRateLimit, MemoryStore } from './src/index.ts';
    for (const store of [undefined, new MemoryStore()]) {
      const resets = [1, 3600];
      const api = axios.create({ adapter: async (config) => ({ status: 200, config, headers: { ratelimit: '"a";r=0;t=' + resets.shift() } }) });
      attachRateLimit(api, { store, maxWaitMs: 3_000_000 });
      for (const n of [1, 2]) api.get('https://api.test').then(() => process.stdout.write(String(n)));
    }`;
  const { stdout } = await promisify(execFile)(
    process.execPath,
    ['--import', 'tsx', '--input-type=module', '-e', script],
    { timeout: 25_000 },
  );
  expect(stdout).toBe('1122');
});
