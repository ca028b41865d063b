// A crawl with three tokens. Each token has a core and a search bucket, and none of them holds up another.
import axios from 'axios';
import { attachRateLimit } from 'axios-quota';
import assert from 'node:assert/strict';
import { github } from './servers/apis.js';
import { serve } from './servers/serve.js';

const server = await serve(github({ core: 20, search: 2 }, 1000));

const api = axios.create({ baseURL: server.url });
const limiter = attachRateLimit(api);
const clients = ['first', 'second', 'third'].map((token) =>
  api.create({ headers: { Authorization: `Bearer ${token}` } }),
);

const start = Date.now();
async function crawl(name: string, count: number, path: (n: number) => string) {
  await Promise.all(Array.from({ length: count }, (_, n) => clients[n % clients.length].get(path(n))));
  console.log(`${count} ${name} done after ${Date.now() - start} ms`);
}
await Promise.all([
  crawl('searches', 12, (n) => `/search/issues?q=bug&page=${n}`),
  crawl('repositories', 54, (n) => `/repos/octocat/project-${n}`),
]);

for (const key of limiter.getState().stateKeys) {
  console.log(
    key,
    limiter.getState(key).limits.map(({ policyName, remaining }) => `${policyName}: ${remaining} left`),
  );
}

assert.equal(server.refusals, 0);
await server.close();
