import { harness, HOST, ietf, tick, useFakeTime } from '../support/harness.js';

useFakeTime();
const bucket = (name, remaining, limit = 30, header = 'x-ratelimit-resource') => ({
  'x-ratelimit-limit': `${limit}`,
  'x-ratelimit-remaining': `${remaining}`,
  'x-ratelimit-reset': '60',
  ...(name && { [header]: name }),
});

async function keysOf(requests, options = {}) {
  const { get, limiter } = harness(options, () => []);
  for (const [url, config] of requests) get(url, config);
  await tick();
  return limiter.getState().stateKeys;
}

describe('the state key', () => {
  test('is the lower-case host, with a port that is not the default', async () => {
    expect(await keysOf([['/a'], ['https://API.test:443/b?x=1'], ['http://api.test:8080']])).toEqual([
      HOST,
      `${HOST}:8080`,
    ]);
  });

  test.each([
    ['Authorization', (secret) => ({ headers: { Authorization: `Bearer ${secret}` } })],
    ['X-API-Key', (secret) => ({ headers: { 'X-API-Key': secret } })],
    ['PRIVATE-TOKEN', (secret) => ({ headers: { 'PRIVATE-TOKEN': secret } })],
    ['auth', (password) => ({ auth: { username: 'u', password } })],
    ['the URL', (secret) => ({ baseURL: `https://u:${secret}@${HOST}` })],
  ])('tells credentials in %s apart, without holding them', async (_, config) => {
    const keys = await keysOf(['one', 'two', 'one'].map((secret) => ['/a', config(secret)]));
    expect(keys).toEqual(Array(2).fill(expect.stringMatching(/^api\.test#[0-9a-f]{12}$/)));
  });

  test.each([
    'AWS4-HMAC-SHA256 Credential=k, Signature=',
    'OAuth oauth_nonce=',
    'Digest username="u", response=',
  ])('leaves out a signature that differs each time: %s', async (scheme) =>
    expect(
      await keysOf([1, 2].map((n) => ['/a', { headers: { Authorization: scheme + n, 'X-CSRF-Token': n } }])),
    ).toEqual([HOST]),
  );

  test('can be set for the instance, by a function, or on a request', async () => {
    const requests = [['/a'], ['https://other.test/b'], ['/c', { rateLimit: { stateKey: 'mine' } }]];
    expect(await keysOf(requests, { trackStatePerEndpoint: false })).toEqual(['default', 'mine']);
    expect(await keysOf(requests, { stateKeyExtractor: ({ url }) => url.at(-1) })).toEqual([
      'a',
      'b',
      'mine',
    ]);
  });
});

test('one spent token holds up no other, and no credential reaches an event or a message', async () => {
  const events = [];
  const record = ({ response, ...event }) => events.push(event, response?.status);
  const { learn, burst, sent } = harness({
    onThrottling: record,
    onRateLimitInfo: record,
    onQuotaLow: record,
  });
  const as = (token, rateLimit = {}) => ({
    headers: { Authorization: `token ${token}` },
    params: { key: 'SECRET' },
    rateLimit,
  });
  await learn(bucket('core', 0), 200, '/user?k=SECRET', as('SECRET-1'));
  await burst(1, '/user?k=SECRET', as('SECRET-1'));
  const [{ error }] = await burst(1, '/user?k=SECRET', as('SECRET-1', { maxWaitMs: 0 }));
  await burst(1, '/user', as('SECRET-2'));
  expect([sent.length, events.length]).toEqual([2, 6]);
  expect(JSON.stringify([events, error.message])).not.toContain('SECRET');
});

describe('buckets', () => {
  test.each([
    ['x-ratelimit-resource', bucket('search', 0)],
    ['x-ratelimit-bucket', bucket('7ab1', 0, 30, 'x-ratelimit-bucket')],
    ['a policy name', ietf(0, 60, 30, 'search')],
  ])('an empty search bucket named by %s holds up only searches', async (_, headers) => {
    const { learn, burst, sent } = harness();
    await learn(headers, 200, '/search/issues');
    await burst(3, '/search/issues');
    await burst(1, '/repos/a/b');
    expect(sent.map(({ url }) => url)).toEqual(['/search/issues', '/repos/a/b']);
  });

  test('an empty core bucket holds paths not yet seen, but not searches', async () => {
    const { learn, burst, sent } = harness();
    await learn(bucket('core', 0), 200, '/repos/a/b');
    for (const url of ['/repos/c/d', '/users/e', '/search/code']) await burst(1, url);
    expect(sent.map(({ url }) => url)).toEqual(['/repos/a/b', '/search/code']);
  });

  test('a limit with no bucket name covers the host', async () => {
    const { learn, burst, sent } = harness();
    await learn(ietf(0, 60, 10, '10-in-1min'), 200, '/a');
    await burst(1, '/b');
    expect(sent).toHaveLength(1);
  });

  test('a new route is probed, and told apart by the size of its quota', async () => {
    const { learn, burst, sent } = harness();
    await learn(bucket('', 99, 100), 200, '/api/v1/items/7');
    await burst(9, '/api/v1/export');
    await sent[1].answer(bucket('', 0, 1));
    await burst(5, '/api/v1/items/8');
    expect(sent.map(({ url }) => url.slice(8))).toEqual(['items/7', 'export', ...Array(5).fill('items/8')]);
  });

  test('/repos/a/b does not look new for each a and b', async () => {
    const { api, burst, sent } = harness({}, (_, n) =>
      n < 40 ? [ietf(4999 - n, 60, 5000)] : new Promise(() => {}),
    );
    const word = (n) => n.toString(26).replace(/\d/g, (digit) => 'qrstuvwxyz'[digit]);
    for (let n = 0; n < 40; n++) await api.get(`/repos/o${word(n)}/r${word(n)}`);
    await burst(5, '/repos/never/seen');
    expect(sent).toHaveLength(45);
  });
});

describe('memory', () => {
  test('a server that invents a policy name for each response cannot grow the state', async () => {
    const { api, limiter } = harness({}, (_, n) => [ietf(50, 60, 100, `p${n}`)]);
    for (let n = 0; n < 500; n++) await api.get(`/${n.toString(26).replace(/\d/g, 'x')}`);
    expect(limiter.getState().limits.length).toBeLessThanOrEqual(64);
  });

  test('idle keys are dropped, but not one with a pause or an empty window', async () => {
    const { api, limiter, burst, sent } = harness({}, ({ url }) =>
      url === '/paused' ? [{ 'retry-after': '3000' }, 429] : [ietf(url === '/empty' ? 0 : 9, 3000, 10)],
    );
    const visit = (url, stateKey) =>
      api.get(url, { rateLimit: { stateKey, resend: false }, validateStatus: null });
    for (const url of ['/paused', '/empty']) await visit(url, url);
    for (let n = 0; n < 12_000; n++) await visit('/items', `key ${n}`);
    expect(limiter.getState().stateKeys.length).toBeLessThan(8000);
    for (const url of ['/paused', '/empty']) await burst(1, url, { rateLimit: { stateKey: url } });
    expect(sent).toHaveLength(12_002);
  });
});
