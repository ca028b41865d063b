// Seeing why calls wait.
import createDebug from 'debug';
import { format } from 'node:util';
import { ietf as server, openai } from '../../examples/servers/apis.js';
import { tokenBucket } from '../../examples/servers/limiters.js';
import { MemoryStore } from '../../src/index.js';
import { onFakeTime, sleep } from '../support/clock.js';
import { harness, HOST, ietf, tick, useFakeTime } from '../support/harness.js';
import { job, network, ok, refuse, silent, simulate } from '../support/network.js';

describe('getState().waiting', () => {
  useFakeTime('2027-03-05T00:00:00Z');
  const never = () => new Promise(() => {});
  const inMs = (ms) => new Date(Date.now() + ms);

  test('gives each reason with its count and its time', async () => {
    const { learn, burst, limiter } = harness();
    await learn(ietf(0, 30, 10, 'items'));
    await learn({ 'retry-after': '9' }, 429, '/search');
    await burst(3);
    await burst(2, 'https://other.test');
    expect(limiter.getState().waiting).toEqual([
      { stateKey: HOST, reason: 'exhausted', count: 3, until: inMs(30_000) },
      { stateKey: HOST, reason: 'paused', count: 1, until: inMs(9000) },
      { stateKey: 'other.test', reason: 'pending', count: 1 },
    ]);
  });

  test.each([
    ['beforeSend', { beforeSend: never }],
    ['store', { store: { update: never } }],
  ])('shows a call inside %s as that, and not as in flight', async (reason, options) => {
    const { burst, limiter } = harness(options);
    await burst(1);
    expect(limiter.getState()).toMatchObject({ inFlight: 0, queued: 1, waiting: [{ reason, count: 1 }] });
  });

  test('shows calls that wait for a slot', async () => {
    const { burst, limiter, learn } = harness({ maxConcurrent: 1 });
    await learn({});
    await burst(4);
    expect(limiter.getState().waiting).toEqual([{ stateKey: HOST, reason: 'concurrency', count: 3 }]);
  });

  test('and nextAdmissionAt give the reset of a quota that is 27 days off', async () => {
    const quotaLimits = { q: { strategy: 'monthly', maxCount: 1, whenExhausted: 'wait' } };
    const { burst, limiter } = harness({ quotaLimits }, () => []);
    await burst(3, '/a', { quotaKey: 'q' });
    await tick(60_000);
    const until = new Date('2027-04-01');
    expect(limiter.getState()).toMatchObject({
      nextAdmissionAt: until,
      waiting: [{ reason: 'quota', count: 2, until }],
    });
  });
});

test.each([
  ['a window', () => server(50, 10_000), {}],
  ['a window, in a store', () => server(50, 10_000), { store: new MemoryStore() }],
  ['a bucket of tokens', () => openai(1000, 6000, 10_000), {}],
  ['a learned rate', () => silent(tokenBucket(10, 1000)), {}],
  ['a declared limit', () => () => ok(), { limits: [{ max: 20, perMs: 3000 }] }],
  ['maxConcurrent', () => () => ok(), { maxConcurrent: 2 }],
])('drainAt is within a fifth of the truth, behind %s', (_, create, options) =>
  onFakeTime(async () => {
    const net = network(create(), { service: () => 200 });
    const api = net.client(options);
    const done = job(1000, Infinity, () =>
      api.post('/items', { tokens: 100 }, { quotaCost: { tokens: 100 } }),
    );
    await sleep(25_000);
    const expectedMs = api.limiter.getState().drainAt - Date.now();
    await done;
    expect(Math.abs(expectedMs / (net.log.at(-1).sentAt - 25_000) - 1)).toBeLessThan(0.2);
    expect(api.limiter.getState().drainAt).toBeUndefined();
  }),
);

simulate(
  'DEBUG=axios-quota tells what is learned, each pause, resend and giving up, and no secret',
  async () => {
    const lines = [];
    const { log } = createDebug;
    createDebug.log = (...args) => lines.push(format(...args));
    createDebug.enable('axios-quota');
    try {
      const apis = {
        '/items': server(5, 2000),
        '/feed': silent(tokenBucket(5, 1000)),
        '/dead': () => refuse(),
      };
      const api = network((call, now) => apis[call.path.split('?')[0]](call, now)).client({
        giveUpAfterMs: 3000,
      });
      const config = { headers: { Authorization: 'Bearer SECRET' }, params: { key: 'SECRET' } };
      for (const path of ['/feed', '/items', '/dead'])
        await job(20, 5, () => api.get(`${path}?token=SECRET`, config));
    } finally {
      createDebug.disable();
      createDebug.log = log;
    }
    const text = lines.join('\n');
    for (const line of [
      /limit "default" is 5 requests, in 2 s/,
      /calls wait [\d.]+ s: exhausted/,
      /GET \/feed: refused; pausing for/,
      /learned a rate of/,
      /429 on attempt 1; it will be sent again/,
      /GET \/dead: giving up/,
    ])
      expect(text).toMatch(line);
    expect(text).not.toContain('SECRET');
  },
);
