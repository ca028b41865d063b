// Bodies that are streams, over real sockets.
import axios from 'axios';
import { createReadStream } from 'node:fs';
import { PassThrough, Readable } from 'node:stream';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { ietf } from '../../examples/servers/apis.js';
import { listen, serve } from '../../examples/servers/serve.js';
import { createRateLimiter } from '../../src/index.js';
import { harness, tick, useFakeTime } from '../support/harness.js';
import { eventually, kept } from '../support/servers.js';

function clients(url, options = {}) {
  const limiter = createRateLimiter(options);
  const api = axios.create({ baseURL: url });
  limiter.attach(api);
  const fetch = limiter.createFetch();
  return {
    limiter,
    upload: {
      axios: (data) => api.post('/', data),
      fetch: (body) => fetch(url, { method: 'POST', body, duplex: 'half' }),
    },
    download: {
      axios: async () => (await api.get('/', { responseType: 'stream' })).data,
      "axios's fetch adapter": async () =>
        (await api.get('/', { responseType: 'stream', adapter: 'fetch' })).data,
      fetch: async () => (await fetch(url)).body,
    },
  };
}

describe.each(['axios', 'fetch'])('an upload through %s', (kind) => {
  test.each([
    ['whose file is missing', () => createReadStream('/no/such/file'), { code: 'ENOENT' }],
    [
      'that is destroyed',
      (stream = new PassThrough()) => (setTimeout(() => stream.destroy(), 10), stream),
      { message: expect.stringContaining('destroyed') },
    ],
  ])('%s while it waits rejects the call, and sends nothing', async (_, create, error) => {
    const server = await kept(serve(ietf(1, 600_000)));
    const { upload, limiter } = clients(server.url);
    await upload[kind]('{}');
    await expect(upload[kind](create())).rejects.toMatchObject(error);
    expect([server.log.length, limiter.getState().queued]).toEqual([1, 0]);
  });

  test('that fails in flight rejects the call, and frees its slot', async () => {
    const { url } = await kept(
      listen((request, response) =>
        text(request).then(
          () => response.end(),
          () => {},
        ),
      ),
    );
    const { upload } = clients(url, { maxConcurrent: 1 });
    const body = Readable.from(
      (async function* () {
        yield Buffer.from('a');
        await sleep(50);
        throw new Error('disk');
      })(),
    );
    await expect(upload[kind](body)).rejects.toBeDefined();
    expect((await upload[kind]('{}')).status).toBe(200);
  });
});

describe.each(['axios', "axios's fetch adapter", 'fetch'])('a download through %s', (kind) => {
  async function streaming(options) {
    const open = [];
    const { url } = await kept(
      listen(
        (_, response) => (open.push(response), response.writeHead(200).write('a')),
        () => 0,
      ),
    );
    const { download, limiter } = clients(url, options);
    return { open, limiter, bodies: Array.from({ length: 10 }, download[kind]) };
  }
  const drop = (body) => (body.destroy ?? body.cancel).call(body);

  test.each([
    ['maxConcurrent', { maxConcurrent: 2 }],
    ['a declared cap', { limits: [{ max: 2, unit: 'concurrent-requests' }] }],
  ])('holds its slot of %s until its body ends, is destroyed or fails', async (_, options) => {
    const { open, bodies, limiter } = await streaming(options);
    await bodies[1];
    await sleep(50);
    expect([open.length, limiter.getState().inFlight]).toEqual([2, 2]);

    open[0].end('b');
    expect(await text(await bodies[0])).toBe('ab');
    await drop(await bodies[1]);
    await bodies[3];
    // No one listens to this one.
    open[2].destroy();
    await bodies[4];
    await sleep(50);
    expect(open).toHaveLength(5);

    for (const body of bodies.slice(3)) await drop(await body);
    await eventually(() => !limiter.getState().inFlight);
  });

  test('that is never read holds up nothing where there is no cap', async () => {
    const { bodies, limiter } = await streaming({});
    const all = await Promise.all(bodies);
    expect(limiter.getState().inFlight).toBe(0);
    for (const body of all) await drop(body);
  });
});

describe('on fake time', () => {
  useFakeTime();

  test('a body that no one begins to read gives up its slot after 30 s, and one that is being read does not', async () => {
    const streams = [new PassThrough().resume(), new PassThrough(), new PassThrough()];
    const { burst, sent } = harness({ maxConcurrent: 2 }, (_, n) => [{}, 200, streams[n]]);
    await burst(4);
    await tick(29_999);
    expect(sent).toHaveLength(2);
    await tick(1);
    expect(sent).toHaveLength(3);
  });

  test('the body of a refusal that is resent is destroyed', async () => {
    const streams = [new PassThrough(), new PassThrough()];
    await harness({}, (_, n) => [{}, n ? 200 : 429, streams[n]]).burst(1);
    await tick(1000);
    expect(streams.map(({ destroyed }) => destroyed)).toEqual([true, false]);
  });
});
