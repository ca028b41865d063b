// Each case runs against native fetch and ours, and what it sees has to be the same.
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { gzipSync } from 'node:zlib';
import { listen } from '../../examples/servers/serve.js';
import { createRateLimiter } from '../../src/index.js';
import { eventually, kept } from '../support/servers.js';

const JSON_TYPE = { 'content-type': 'application/json', ratelimit: '"a";r=500;t=9' };
const closed = new Set();
const raw = (head) => (request) =>
  request.socket.end(`HTTP/1.1 ${head}\r\ncontent-length: 2\r\nconnection: close\r\n\r\nhi`);

const ROUTES = {
  async echo(request, response) {
    const { method, url, headers } = request;
    const { referer, 'x-page': page, 'content-length': length } = headers;
    const body = (await text(request)).replace(/-{2,}[\w-]+/g, 'boundary');
    const type = headers['content-type']?.split(';')[0];
    response
      .writeHead(200, JSON_TYPE)
      .end(JSON.stringify({ method, url, referer, page, length, type, body }));
  },
  odd: raw('999 Request denied'),
  chinese: raw('200 成功'),
  empty: (_, response) => response.writeHead(204).end(),
  moved: (_, response) => response.writeHead(302, { location: '/echo' }).end(),
  zipped: (_, response) =>
    response.writeHead(200, { ...JSON_TYPE, 'content-encoding': 'gzip' }).end(gzipSync('{"a":1}')),
  cookies: (_, response) => response.writeHead(200, { 'set-cookie': ['a=1', 'b=2'] }).end(),
  malformed: (_, response) => response.writeHead(500, JSON_TYPE).end('{"a":'),
  large: (_, response) => response.writeHead(200, JSON_TYPE).end(JSON.stringify('x'.repeat(500_000))),
  cut: (request, response) =>
    response.writeHead(200, JSON_TYPE).write('[1,', () => setTimeout(() => request.socket.destroy(), 20)),
  endless(request, response) {
    const type = request.url.includes('json') ? JSON_TYPE : { 'content-type': 'text/event-stream' };
    response.writeHead(200, type).write('[1,');
    response.on('close', () => closed.add(request.url));
  },
};

let base;
beforeAll(async () => {
  const route = (request, response) => ROUTES[/\w+/.exec(request.url)[0]](request, response);
  base = (await kept(listen(route, () => 0))).url;
});

async function seen(answer) {
  const response = await answer;
  const { status, statusText, ok, url, redirected, type, bodyUsed } = response;
  const headers = [...response.headers].filter(([name]) => name !== 'date');
  return { status, statusText, ok, url, redirected, type, bodyUsed, headers, body: await response.text() };
}
const at = (path, init?) => (fetch) => seen(fetch(`${base}/${path}`, init));
const posting = (body) => (fetch) =>
  seen(fetch(`${base}/echo`, { method: 'POST', body: body(), duplex: 'half' }));
const asking = (init, more?) => (fetch) => seen(fetch(new Request(`${base}/echo`, init()), more));
/** Makes three calls with one object, which `turn` changes before each. */
const pages =
  (make, turn, args) =>
  (fetch, object = make()) =>
    Promise.all([1, 2, 3].map((page) => (turn(object, page), seen(fetch(...args(object))))));

const CASES = {
  'a GET': at('echo?q=1'),
  'a HEAD': at('echo', { method: 'HEAD' }),
  'status 999': at('odd'),
  'a reason phrase in Chinese': at('chinese'),
  'no content': at('empty'),
  'a redirect': at('moved'),
  'a redirect that is not followed': at('moved', { redirect: 'manual' }),
  'a redirect that is an error': at('moved', { redirect: 'error' }),
  'a compressed body': at('zipped'),
  'two cookies': at('cookies'),
  'malformed JSON': at('malformed'),
  'a large body': at('large'),
  'a body that is cut off': at('cut'),
  'a bad URL': (fetch) => fetch('no url'),
  'a bad header': at('echo', { headers: { 'a b': 'c' } }),
  'a GET with a body': at('echo', { body: 'a' }),
  'a body of bytes': posting(() => new TextEncoder().encode('abc').subarray(1)),
  'a Blob': posting(() => new Blob(['abc'], { type: 'a/b' })),
  'a stream': posting(() => new Blob(['abc']).stream()),
  'a form': posting((form = new FormData()) => (form.append('a', 'b'), form)),
  'a Request with a referrer': asking(() => ({ referrer: `${base}/from` })),
  'a Request with a body': asking(() => ({ method: 'PUT', body: 'abc' })),
  'a Request with a stream': asking(() => ({
    method: 'PUT',
    body: new Blob(['a']).stream(),
    duplex: 'half',
  })),
  'a Request and options': asking(() => ({ method: 'PUT', body: 'a', referrer: base }), { method: 'POST' }),
  'a Request with a dispatcher': asking(() => ({
    method: 'PUT',
    body: 'a',
    dispatcher: { dispatch: (_, handler) => handler.onError(new Error('dispatched')) },
  })),
  async 'a Request that is used twice'(fetch) {
    const request = new Request(`${base}/echo`, { method: 'PUT', body: 'abc' });
    await seen(fetch(request));
    return seen(fetch(request));
  },
  'a URL that changes': pages(
    () => new URL(`${base}/echo`),
    (url, page) => url.searchParams.set('page', page),
    (url) => [url],
  ),
  'options that change': pages(
    () => ({ method: 'POST', headers: {} }),
    (init, page) => (init.body = init.headers['x-page'] = `${page}`),
    (init) => [`${base}/echo`, init],
  ),
  'a body that changes': pages(
    () => new URLSearchParams(),
    (body, page) => body.set('page', page),
    (body) => [`${base}/echo`, { method: 'POST', body }],
  ),
  'a clone': async (fetch) => seen((await fetch(`${base}/moved`)).clone()),
  'a change to the headers': async (fetch) => (await fetch(`${base}/echo`)).headers.set('a', 'b'),
  async 'a reader with its own buffer'(fetch) {
    const reader = (await fetch(`${base}/zipped`)).body.getReader({ mode: 'byob' });
    const { value } = await reader.read(new Uint8Array(3));
    await reader.cancel();
    return [...value];
  },
  'an abort before it is sent': at('echo', { signal: AbortSignal.abort(new Error('mine')) }),
  async 'an abort during a slow JSON body'(fetch) {
    const abort = new AbortController();
    void sleep(200).then(() => abort.abort());
    return seen(fetch(`${base}/endless?json`, { signal: abort.signal }));
  },
  async 'a download that is cancelled'(fetch) {
    const path = `/endless?${Math.random()}`;
    await (await fetch(base + path)).body.cancel();
    await eventually(() => closed.has(path));
    return closed.has(path);
  },
};

const hooks = { onRateLimitInfo() {}, beforeSend() {}, isRateLimited: () => false };
const SETTINGS = {
  'no options': {},
  'a cap': { maxConcurrent: 1 },
  hooks,
  'a cap and hooks': { maxConcurrent: 1, ...hooks },
};

const resultOf = (run, fetch) =>
  run(fetch).catch(({ name, message, cause }) => ({ name, message, cause: cause?.message }));

describe.each(Object.entries(SETTINGS))('with %s', (_, options) => {
  test.each(Object.entries(CASES))('%s', async (_, run) => {
    const limiter = createRateLimiter(options);
    const [native, ours] = await Promise.all(
      [fetch, limiter.createFetch()].map((each) => resultOf(run, each)),
    );
    expect(ours).toEqual(native);
    await eventually(() => !limiter.getState().inFlight);
  });
});

test('the response is the very one that fetch gave', async () => {
  const response = new Response('{}', { headers: JSON_TYPE });
  const limiter = createRateLimiter(SETTINGS['a cap and hooks']);
  expect(await limiter.createFetch({ fetch: async () => response })(base)).toBe(response);
});

test("a Request's stream is not read ahead of the network", async () => {
  let pulls = 0;
  const body = new ReadableStream({ pull: (queue) => (pulls++, queue.enqueue(new Uint8Array(1e6))) });
  const fetch = createRateLimiter().createFetch({ fetch: () => sleep(50).then(() => new Response()) });
  await fetch(new Request(base, { method: 'POST', body, duplex: 'half' }));
  expect(pulls).toBeLessThan(4);
});
