// Real rate-limiting servers on loopback, with 5 to 30 ms of delay each way. The tests mostly sleep, so they run together.
import axios from 'axios';
import { github, openai, wechat } from '../../examples/servers/apis.js';
import { drive } from '../../examples/servers/drive.js';
import { hasNginx, serveNginx } from '../../examples/servers/programs.js';
import { SCENARIOS } from '../../examples/servers/scenarios.js';
import { serve } from '../../examples/servers/serve.js';
import { attachRateLimit } from '../../src/index.js';
import { sleep } from '../support/clock.js';
import { describeWith } from '../support/programs.js';

async function against(starting, options, job) {
  const server = await starting;
  try {
    const api = axios.create({ baseURL: server.url });
    await job(api, attachRateLimit(api, options));
    return { calls: server.log.length, refusals: server.refusals, mostAtOnce: server.mostAtOnce };
  } finally {
    await server.close();
  }
}

// They start in turn. All the connections of all the jobs at once would take this one event loop a whole window to accept.
let turn = Promise.resolve();
const takeTurn = () => (turn = turn.then(() => sleep(400)));

test.concurrent.each(
  Object.keys(SCENARIOS).flatMap((name) => [Infinity, 6].map((workers) => [name, workers])),
)('with no options, five windows of calls to %s, %d at a time, draw no 429', async (name, workers) => {
  await takeTurn();
  const job = (api) => drive(60, workers, (n) => api.get(`/items/${n}`));
  expect(await against(SCENARIOS[name].start(12, 1000), {}, job)).toMatchObject({ calls: 60, refusals: 0 });
});

// The rest run alone, since a busy event loop would delay their many requests past the margin that is allowed for.
test('a GitHub crawl with three tokens is never refused', async () => {
  const paths = ['/repos/octo/cat/issues', '/users/mona', '/search/issues?q=bug', '/repos/big/corp/pulls'];
  const job = (api) =>
    drive(120, Infinity, (n) =>
      api.get(paths[n % 4], { headers: { Authorization: `Bearer token-${n % 3}` } }),
    );
  expect(await against(serve(github({ core: 12, search: 4 }, 2000)), {}, job)).toMatchObject({
    calls: 120,
    refusals: 0,
  });
});

test.each([true, false])('a batch of LLM calls is never refused, with costs stated: %s', async (stated) => {
  const job = (api) =>
    drive(160, 40, (n) => {
      const body = { model: `model-${n % 2}`, tokens: 200 + ((n * 137) % 400) };
      return api.post('/v1/chat/completions', body, {
        quotaCost: stated ? { tokens: body.tokens } : undefined,
      });
    });
  expect(await against(serve(openai(60, 10_000, 1000)), {}, job)).toMatchObject({
    calls: 160,
    refusals: 0,
  });
});

test('declared limits hold as a server with no headers sees them', async () => {
  const options = { limits: [{ max: 15, perMs: 1000 }], maxConcurrent: 4 };
  const result = await against(serve(wechat(15, 1000)), options, (api) =>
    drive(60, Infinity, () => api.get('/message')),
  );
  expect(result).toEqual({ calls: 60, refusals: 0, mostAtOnce: 4 });
});

describeWith('nginx', hasNginx(), 'a real nginx, which states nothing', () => {
  test('loses none of 500 calls, and refuses few', async () => {
    const { calls, refusals } = await against(serveNginx(50, 20), {}, (api) =>
      drive(500, 30, () => api.get('/items')),
    );
    expect(calls - refusals).toBe(500);
    expect(refusals).toBeLessThan(40);
  });
});
