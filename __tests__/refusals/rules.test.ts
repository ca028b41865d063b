// The general rules by which an answer is a refusal, and their look-alikes.
import axios from 'axios';
import * as fc from 'fast-check';
import { listen } from '../../examples/servers/serve.js';
import { MAX_BODY_SIZE, parseBody } from '../../src/headers/errors.js';
import { readReply } from '../../src/headers/refusal.js';
import { attachRateLimit, createRateLimiter } from '../../src/index.js';
import { expectSends } from '../support/replies.js';
import { expectAlways } from '../support/seeds.js';

const graphql = { url: 'https://api.test/graphql', status: 200 };
const throttled = [{ message: 'Slow down', extensions: { code: 'THROTTLED' } }];

describe('a code that means throttling', () => {
  test.each([
    [403, { error: { errors: [{ reason: 'rateLimitExceeded' }] } }],
    [400, { __type: 'com.amazonaws.dynamodb.v20120810#ProvisionedThroughputExceededException' }],
    [400, '<ErrorResponse><Error><Code>Throttling</Code></Error></ErrorResponse>'],
    [503, '<Response><Errors><Error><Code>RequestLimitExceeded</Code></Error></Errors></Response>'],
    [400, { Code: 'Throttling.User' }],
    [400, { error: { code: 'rate_limit' } }],
    [400, { ok: false, error: 'ratelimited' }],
    [403, [{ errorCode: 'REQUEST_LIMIT_EXCEEDED' }]],
    [409, { error: { '.tag': 'too_many_requests' } }],
    [420, { type: 'https://api.test/problems/rate-limit-exceeded' }],
    [400, { error: { status: 'RESOURCE_EXHAUSTED' } }],
  ])('makes a POST with a %d go again: %j', (status, body) => expectSends({ status, body }, 2));

  test('may be in a header', () =>
    expectSends({ status: 400, headers: { 'x-amzn-errortype': 'ThrottlingException:http://a.test/b/' } }, 2));

  test('has its Retry-After read, whatever the status', () =>
    expectSends({ status: 400, headers: { 'retry-after': '7' }, body: { code: 'throttled' } }, 2, 7));

  test('on a 500 resends only what is safe to repeat', async () => {
    await expectSends({ status: 500, body: { code: 'rate_limited' } }, 1);
    await expectSends({ status: 500, body: { code: 'rate_limited' }, method: 'get' }, 2);
  });

  test('counts in a GraphQL answer with no data, which is known by its path or its query', async () => {
    await expectSends({ ...graphql, body: { data: null, errors: throttled } }, 2);
    await expectSends({ status: 200, data: '{"query":"\\n query { me }"}', body: { errors: throttled } }, 2);
  });

  test.each([
    ['free text', { status: 400, body: { message: 'Rate limit exceeded', error: 'rate limit exceeded' } }],
    [
      'a code about a setting',
      { status: 400, body: { code: 'invalid_rate_limit', type: 'rate_limit_not_found' } },
    ],
    ['a denial of it', { status: 409, body: { code: 'not_throttled' } }],
    ['the name of a field', { status: 422, body: { errors: [{ field: 'rate_limit', code: 'blank' }] } }],
    [
      'a quoted request',
      { status: 422, body: { detail: [{ type: 'missing', input: { type: 'throttled' } }] } },
    ],
    ['a limit on something else', { status: 403, body: { error: { code: 'storageQuotaExceeded' } } }],
    ["OAuth's polling", { status: 400, body: { error: 'slow_down' } }],
    ["a success's own data", { status: 200, body: { code: 'rate_limited', errors: throttled } }],
    ["a GraphQL success's data", { ...graphql, body: { data: { errors: throttled } } }],
    ['a mutation that partly ran', { ...graphql, body: { data: { a: 1, b: null }, errors: throttled } }],
    [
      'a body past the stated size',
      { status: 400, body: { code: 'throttled', pad: 'x'.repeat(MAX_BODY_SIZE) } },
    ],
  ])('is not %s', (_, reply) => expectSends(reply, 1));
});

describe('a 503', () => {
  const budget = (left) => ({ status: 503, method: 'get', headers: { ratelimit: `"a";r=${left};t=25` } });
  test('with an empty budget is a refusal', () => expectSends(budget(0), 2, 25));
  test('with some left is none', () => expectSends(budget(3), 1));
  test('of a POST may have been carried out', () => expectSends({ ...budget(0), method: 'post' }, 1));
});

describe('a wait in the body', () => {
  test.each([
    [{ retry_after: 6.5 }, 6.5],
    [{ retryAfterMs: 8000 }, 8],
    [{ ok: false, parameters: { retry_after: 14 } }, 14],
    [{ error: { details: [{}, { retryDelay: '21s' }] } }, 21],
    [{ error: { details: [{ retry_delay: { seconds: 12 } }] } }, 12],
    [{ errors: [{ extensions: { retry_in_seconds: 17 } }] }, 17],
    [{ retryAfter: '2027-03-10T12:00:40Z' }, 40],
    [{ error: { message: 'Too fast. Retry after 2027-03-10T12:05:00.000Z' } }, 300],
  ])('%j is %d s', (body, seconds) => expectSends({ method: 'get', status: 429, body }, 2, seconds));

  test('gives way to the header', () =>
    expectSends({ status: 429, headers: { 'retry-after': '3' }, body: { retry_after: 3000 } }, 2, 3));

  test.each([[{ retry_count: 50 }], [{ retry_after: -1 }], [{ request: { retry_after: 50 } }]])(
    'is not %j',
    (body) => expectSends({ status: 429, body }, 2, 0),
  );

  test('makes no refusal of a success or a bad request', async () => {
    for (const status of [202, 400]) await expectSends({ status, body: { retry_after: 5 } }, 1);
  });
});

describe('the word of the server on trying again', () => {
  test.each([
    [{ status: 429, headers: { 'x-should-retry': 'false' } }, 1],
    [{ status: 429, headers: { 'acme-should-retry': 'False', 'retry-after': '1' } }, 1],
    [{ status: 429, body: { error: { retryable: false } } }, 1],
    [{ status: 429, headers: { 'cf-mitigated': 'challenge' } }, 1],
    [{ status: 429, body: { error: { type: 'insufficient_quota' } } }, 1],
    [{ status: 429, body: { error: { details: { error_code: 'spend_limit_reached' } } } }, 1],
    [{ status: 429, headers: { 'x-should-retry': 'perhaps' } }, 2],
    [{ status: 529, headers: { 'x-should-retry': 'true' } }, 2],
    [{ status: 500, headers: { 'x-should-retry': 'true' } }, 1],
    [{ status: 200, headers: { 'x-should-retry': 'true' } }, 1],
  ])('%j: %d sends', (reply, sends) => expectSends(reply, sends));
});

describe('on a real connection', () => {
  const refusal = JSON.stringify({ error: { code: 'rate_limit' } });
  const failure = JSON.stringify({ error: { code: 'no_such_thing' }, pad: 'x'.repeat(200_000) });
  let server;
  let calls;
  beforeEach(async () => {
    calls = 0;
    server = await listen((_, reply) =>
      reply.writeHead(400, { 'content-type': 'application/json' }).end(calls++ ? failure : refusal),
    );
  });
  afterEach(() => server.close());

  test.each([
    ['http', 'text'],
    ['http', 'arraybuffer'],
    ['http', 'stream'],
    ['fetch', 'arraybuffer'],
    ['fetch', 'blob'],
    ['fetch', 'stream'],
  ])('the %s adapter reads a body as %s, and leaves it whole', async (adapter, responseType) => {
    const api = axios.create({ adapter, responseType, validateStatus: null });
    attachRateLimit(api);
    const { data } = await api.post(server.url);
    expect(calls).toBe(2);
    expect(await new Response(data).text()).toBe(failure);
  });

  test('a plain success through fetch is not cloned', async () => {
    const response = new Response('{}', { headers: { 'content-type': 'application/json' } });
    const clone = jest.spyOn(response, 'clone');
    await createRateLimiter().createFetch({ fetch: async () => response })(server.url);
    expect(clone).not.toHaveBeenCalled();
  });
});

describe('the readers', () => {
  const names = fc.constantFrom(
    ...'error errors details extensions cost throttleStatus restoreRate data code message'.split(' '),
    ...'retry_after retry_after_ms retryDelay seconds retryable __proto__ toString length'.split(' '),
  );
  const { json } = fc.letrec((tie) => ({
    json: fc.oneof(
      { maxDepth: 5 },
      fc.oneof(fc.jsonValue({ maxDepth: 1 }), fc.constantFrom('THROTTLED', '1e999', '9'.repeat(400), 1e308)),
      fc.array(tie('json'), { maxLength: 3 }),
      fc.dictionary(names, tie('json'), { maxKeys: 4 }),
    ),
  }));
  const read = (status, text) => readReply({ host: 'a.test', status, headers: {}, body: parseBody(text) });

  test('never throw, and give only waits that can be waited', () => {
    const texts = fc.oneof(
      json.map((value) => JSON.stringify(value)),
      fc.string({ unit: 'binary' }),
    );
    const property = fc.property(fc.constantFrom(200, 400, 429, 503), texts, (status, text) => {
      const waitMs = read(status, text).refusal?.retryAfterMs ?? 0;
      expect(waitMs).toBeGreaterThanOrEqual(0);
      expect(waitMs).toBeLessThan(1e13);
    });
    expectAlways(property, 2000);
  });

  test('look at a bounded part of a body, however wide or deep it is', () => {
    let reads = 0;
    const endless = () =>
      new Proxy({ error: 0, errors: 0, details: 0 }, { get: () => (reads++, [endless(), endless()]) });
    readReply({ host: 'a.test', status: 429, headers: {}, body: endless() });
    expect(reads).toBeLessThan(500);
    for (const unit of ['[', '{"error":', '<Code>', 'retry after 1', '1.', 'ratelimit'])
      for (const text of [
        unit.repeat(100_000),
        JSON.stringify({ code: unit.repeat(50_000), retry_after: unit.repeat(50_000) }),
      ])
        expect(read(400, text).refusal).toBeUndefined();
  });
});
