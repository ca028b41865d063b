// A 429 after a redirect may be the answer to a GET, and the POST before it has then been carried out.
import axios from 'axios';
import { listen } from '../../examples/servers/serve.js';
import { attachRateLimit, createRateLimiter } from '../../src/index.js';
import { kept } from '../support/servers.js';

/** `/orders` redirects with `status`, to a page that refuses its first request. */
async function shop(status) {
  const requests = [];
  const { url } = await kept(
    listen((request, response) => {
      requests.push(`${request.method} ${request.url}`);
      request.resume();
      if (request.url === '/orders') response.writeHead(status, { location: '/orders/1' }).end();
      else response.writeHead(requests.length === 2 ? 429 : 200).end();
    }),
  );
  return { url: `${url}/orders`, requests };
}

const viaAxios = (adapter) => (method, url) => {
  const api = axios.create({ adapter, validateStatus: null });
  attachRateLimit(api);
  return api.request({ method, url });
};

describe.each([
  ["axios's http adapter", viaAxios('http')],
  ["axios's fetch adapter", viaAxios('fetch')],
  ['createFetch', (method, url) => createRateLimiter().createFetch()(url, { method })],
])('through %s', (_, send) => {
  test.each([301, 302, 303])('a POST that is answered %d is carried out once', async (status) => {
    const { url, requests } = await shop(status);
    expect((await send('POST', url)).status).toBe(429);
    expect(requests).toEqual(['POST /orders', 'GET /orders/1']);
  });

  test('a GET that is redirected is sent again', async () => {
    expect((await send('GET', (await shop(302)).url)).status).toBe(200);
  });

  test('a POST that is refused with no redirect is sent again', async () => {
    let calls = 0;
    const { url } = await kept(listen((_, response) => response.writeHead(calls++ ? 200 : 429).end()));
    expect((await send('POST', url)).status).toBe(200);
  });
});
