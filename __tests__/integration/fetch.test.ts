import { AxiosError } from 'axios';
import { text } from 'node:stream/consumers';
import { ietf } from '../../examples/servers/apis.js';
import { listen, serve } from '../../examples/servers/serve.js';
import { createRateLimiter } from '../../src/index.js';
import { kept } from '../support/servers.js';

/** Refuses every other request, and echoes the rest. */
function reluctant() {
  let calls = 0;
  return kept(
    listen(
      async (request, response) => {
        const echo = JSON.stringify({
          method: request.method,
          url: request.url,
          token: request.headers['x-token'],
          body: await text(request),
        });
        response
          .writeHead(calls++ % 2 ? 200 : 429, {
            'content-type': 'application/json',
            ratelimit: '"a";r=50;t=9',
          })
          .end(echo);
      },
      () => 0,
    ),
  );
}
const post = {
  method: 'POST',
  headers: { 'x-token': 't', 'content-type': 'application/json' },
  body: '{"a":1}',
};

test.each([
  ['a string', (url) => [url, post]],
  ['a URL', (url) => [new URL(url), post]],
  ['a Request', (url) => [new Request(url, post)]],
  ['a Request that is not JSON', (url) => [new Request(url, { ...post, headers: { 'x-token': 't' } })]],
  ['a Request and an init', (url) => [new Request(url, { method: 'PUT', body: 'old' }), post]],
])('given %s, it resends a refusal and returns a real Response with its body unread', async (_, args) => {
  const { url } = await reluctant();
  const response = await createRateLimiter({ onRateLimitInfo() {} }).createFetch()(
    ...args(`${url}/items?q=1`),
  );
  expect([response instanceof Response, response.status, response.bodyUsed, response.url]).toEqual([
    true,
    200,
    false,
    `${url}/items?q=1`,
  ]);
  expect(await response.json()).toEqual({ method: 'POST', url: '/items?q=1', token: 't', body: '{"a":1}' });
});

test.each([
  ['resend: false', { rateLimit: { resend: false } }, post],
  ['a body that is a stream', {}, { method: 'POST', body: new Blob(['a']).stream(), duplex: 'half' }],
])('a refusal under %s resolves, with its body unread', async (_, options, init) => {
  const { url } = await reluctant();
  const response = await createRateLimiter().createFetch(options)(url, init);
  expect([response.status, (await response.json()).method]).toEqual([429, 'POST']);
});

test("an abort rejects with the signal's own reason, in the queue and before it", async () => {
  const server = await kept(serve(ietf(1, 600_000)));
  const fetch = createRateLimiter().createFetch();
  await fetch(server.url);
  const reason = new Error('mine');
  await expect(fetch(server.url, { signal: AbortSignal.abort(reason) })).rejects.toBe(reason);
  await expect(fetch(new Request(server.url, { signal: AbortSignal.timeout(20) }))).rejects.toMatchObject({
    name: 'TimeoutError',
  });
  expect(server.log).toHaveLength(1);
});

test('hooks get the shapes that they get under axios, and our errors are AxiosErrors', async () => {
  const { url } = await reluctant();
  const seen = [];
  const limiter = createRateLimiter({
    quotaLimits: { q: { strategy: 'daily', maxCount: 10, unit: 'tokens' } },
    estimateCost: ({ data }) => ({ tokens: JSON.parse(data).a }),
    actualCost: ({ data }) => ({ tokens: data.body.length + 3 }),
    beforeSend(config) {
      config.headers.set('X-Token', 'fresh');
      config.url = config.url.replace('old', 'new');
    },
    onRateLimitInfo: ({ response }) =>
      seen.push([
        response.status,
        response.config.method,
        response.headers.get('RateLimit'),
        response.throttling.attempts,
      ]),
  });
  const fetch = limiter.createFetch({ quotaKey: 'q' });
  expect(await (await fetch(new Request(`${url}/old`, post))).json()).toEqual({
    method: 'POST',
    url: '/new',
    token: 'fresh',
    body: post.body,
  });
  expect(seen).toEqual([429, 200].map((status, n) => [status, 'post', '"a";r=50;t=9', n + 1]));
  const error = await fetch(url, post).catch((error) => error);
  expect([error instanceof AxiosError, error.code, error.used]).toEqual([true, 'ERR_QUOTA_EXCEEDED', 10]);
});

test("it shares an instance's budget, and may stand in for the global fetch", async () => {
  const server = await kept(serve(ietf(2, 600_000)));
  const { create } = await import('axios').then((module) => module.default);
  const limiter = createRateLimiter({ maxWaitMs: 0 });
  const api = create({ baseURL: server.url });
  limiter.attach(api);
  const real = globalThis.fetch;
  globalThis.fetch = limiter.createFetch();
  try {
    await Promise.all([api.get('/'), fetch(server.url)]);
    await expect(fetch(server.url)).rejects.toMatchObject({ reason: 'max-wait' });
  } finally {
    globalThis.fetch = real;
  }
});

test('a network error and a bad option are passed on as they are', async () => {
  const error = new TypeError('fetch failed');
  const limiter = createRateLimiter();
  await expect(limiter.createFetch({ fetch: () => Promise.reject(error) })('https://api.test')).rejects.toBe(
    error,
  );
  expect(() => limiter.createFetch({ quotakey: 'q' })).toThrow('quotakey is not an option');
  expect(limiter.getState()).toMatchObject({ inFlight: 0, queued: 0 });
});
