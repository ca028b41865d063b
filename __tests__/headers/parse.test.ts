import { AxiosHeaders } from 'axios';
import { parseRateLimitHeaders } from '../../src/index.js';

const NOW = Date.parse('2027-05-04T08:00:00Z');
const EPOCH = NOW / 1000;
const parse = (headers, status = 200) => parseRateLimitHeaders(headers, { status, now: NOW });

/** Each limit as "remaining/quota unit reset window". */
const read = (headers) =>
  parse(headers).limits.map(
    (l) =>
      `${l.remaining}/${l.quota ?? '?'} ${l.quotaUnit} ${l.resetSeconds ?? '?'} ${l.windowSeconds ?? '?'}`,
  );

const trio = (prefix, limit, remaining, reset?) => ({
  [`${prefix}-limit`]: limit,
  [`${prefix}-remaining`]: remaining,
  [`${prefix}-reset`]: reset,
});

test.each([
  ['split fields', trio('ratelimit', '50', '7', '9'), ['7/50 requests 9 ?']],
  [
    'an inline policy list',
    trio('ratelimit', '50, 5;w=1;note="x, y", 50;w=20', '7', '9'),
    ['7/50 requests 9 20'],
  ],
  [
    'a policy field, joined on the quota',
    { ...trio('ratelimit', '50', '7', '9'), 'ratelimit-policy': '5;w=1, 50;w=20' },
    ['7/50 requests 9 20'],
  ],
  [
    'the draft 7 dictionary',
    { ratelimit: 'remaining=7, reset=9, limit=50', 'ratelimit-policy': '50;w=20' },
    ['7/50 requests 9 20'],
  ],
  [
    'lists, joined on the name',
    {
      ratelimit: '"b";r=1;t=2, a;r=3;t=4',
      'ratelimit-policy': 'a;q=30;w=40;qu="bytes", "c";q=1, "b";q=10;w=20',
    },
    ['1/10 requests 2 20', '3/30 content-bytes 4 40'],
  ],
  [
    'a and w for r and t',
    { ratelimit: '"x";a=3;w=4', 'ratelimit-policy': '"x";q=30;w=40' },
    ['3/30 requests 4 40'],
  ],
  ['an item with no remaining, beside one with', { ratelimit: '"a";t=9, "b";r=2' }, ['2/? requests ? ?']],
  [
    'repeated fields as an array',
    { ratelimit: ['"a";r=1', '"b";r=2'] },
    ['1/? requests ? ?', '2/? requests ? ?'],
  ],
  ['an epoch in seconds', trio('X-RateLimit', '50', '7', `${EPOCH + 9}`), ['7/50 requests 9 ?']],
  ['an epoch in milliseconds', trio('x-rate-limit', 50, 7, NOW + 9500), ['7/50 requests 9.5 ?']],
  ['an ISO time', trio('x-ratelimit', '50', '7', '2027-05-04T10:00:09+02:00'), ['7/50 requests 9 ?']],
  [
    'an ISO time with no zone, as UTC',
    trio('x-ratelimit', '50', '7', '2027-05-04 08:00:09'),
    ['7/50 requests 9 ?'],
  ],
  ['a reset in the past, as 0', trio('x-ratelimit', '50', '7', `${EPOCH - 9}`), ['7/50 requests 0 ?']],
  [
    "an epoch, against the server's Date",
    { ...trio('x-ratelimit', '50', '7', `${EPOCH - 51}`), date: new Date(NOW - 60_000).toUTCString() },
    ['7/50 requests 9 ?'],
  ],
  [
    'a delay, before an epoch',
    { ...trio('x-ratelimit', '5', '1', `${EPOCH + 3}`), 'x-ratelimit-reset-after': '2.25' },
    ['1/5 requests 2.25 ?'],
  ],
  [
    'used and remaining, with no quota',
    { 'x-ratelimit-used': '4', 'x-ratelimit-remaining': '596.0' },
    ['596/600 requests ? ?'],
  ],
  [
    'units as suffixes, and durations',
    {
      'x-ratelimit-limit-tokens': '900',
      'x-ratelimit-remaining-tokens': '0',
      'x-ratelimit-reset-tokens': '1h2m3.5s',
    },
    ['0/900 tokens 3723.5 ?'],
  ],
  [
    'a unit before the role',
    trio('anthropic-ratelimit-input-tokens', '900', '1', '2027-05-04T08:00:05Z'),
    ['1/900 input-tokens 5 ?'],
  ],
  [
    'windows in names',
    { 'x-daylimit-remaining': '9', ...trio('x-user-limit-24hour', '8', '7') },
    ['9/? requests ? 86400', '7/8 requests ? 86400'],
  ],
  ['"admin" as no minute', trio('x-admin-ratelimit', '8', '7'), ['7/8 requests ? ?']],
  [
    'milliseconds in names',
    {
      'x-rate-limit-requests-left': '3',
      'x-rate-limit-requests-quota': '9',
      'x-rate-limit-time-reset-ms': '250',
      'x-rate-limit-time-window-ms': '5000',
    },
    ['3/9 requests 0.25 5'],
  ],
  [
    'a concurrency limit',
    { 'x-sentry-rate-limit-concurrentlimit': '9', 'x-sentry-rate-limit-concurrentremaining': '8' },
    ['8/9 concurrent-requests ? ?'],
  ],
  ['used/size', { 'x-shopify-shop-api-call-limit': '30/80' }, ['50/80 requests ? ?']],
  [
    "Salesforce's daily usage",
    { 'sforce-limit-info': 'per-app-api-usage=1/2(appName=x), api-usage=10/500' },
    ['490/500 requests ? 86400'],
  ],
  [
    'lists of usage, whose windows end on the clock',
    { 'x-ratelimit-limit': '60,600', 'x-ratelimit-usage': '61,100' },
    ['0/60 requests 900 900', '500/600 requests 57600 86400'],
  ],
  [
    'a period with a hyphen',
    { 'x-ratelimit-limit-req-5-minute': '9', 'x-ratelimit-remaining-req-5-minute': '2' },
    ['2/9 requests ? 300'],
  ],
  ['characters', { 'x-ratelimit-remaining-characters-hour': '2' }, ['2/? characters ? 3600']],
  [
    'a reset in hours, minutes and seconds',
    { 'x-ms-user-quota-remaining': '2', 'x-ms-user-quota-resets-after': '00:01:05' },
    ['2/? requests 65 ?'],
  ],
  [
    'a bare reset that is longer than its window, as milliseconds',
    {
      'x-ratelimit-remaining-tokens': '2',
      'x-ratelimit-reset-tokens': '1500',
      'x-ratelimit-renewalperiod-tokens': '10',
    },
    ['2/? tokens 1.5 10'],
  ],
  [
    'a policy in another letter case',
    { ratelimit: '"A";r=2;t=5', 'ratelimit-policy': '"a";q=9;w=8' },
    ['2/9 requests 5 8'],
  ],
  [
    'count:seconds pairs',
    { 'x-app-rate-limit': '5:2,50:60', 'x-app-rate-limit-count': '9:60,1:2' },
    ['4/5 requests ? 2', '41/50 requests ? 60'],
  ],
  [
    'all the parts in one value',
    { 'zendesk-ratelimit-search': 'total=9; remaining=2; resets=30' },
    ['2/9 requests 30 ?'],
  ],
  ['a parameter on the remaining', trio('ratelimit', '9;w=600', '2;w=600'), ['2/9 requests ? 600']],
  [
    'one limit in two dialects, once',
    {
      ...trio('x-ratelimit', '9', '2', `${EPOCH + 31}`),
      ratelimit: '"a";r=2;t=30',
      'ratelimit-policy': '"a";q=9;w=40',
    },
    ['2/9 requests 30 40'],
  ],
  ["an unlisted vendor's prefix", trio('acme-rate-limit', '9', '2', '30'), ['2/9 requests 30 ?']],
  [
    'an unlisted quota header',
    { 'x-quota-remaining': '2', 'x-quota-limit': '9', 'x-quota-reset': '30' },
    ['2/9 requests 30 ?'],
  ],
  ['total for the quota', { 'rate-limit-total': '9', 'rate-limit-remaining': '2' }, ['2/9 requests ? ?']],
])('reads %s', (_, headers, limits) => expect(read(headers)).toEqual(limits));

test.each([
  ['an empty remaining', trio('x-ratelimit', '9', '')],
  ['a quota of 0 on a success', trio('x-ratelimit', '0', '0', '0')],
  ['a quota of -1', trio('x-ratelimit', '-1', '0', '0')],
  ['minus one', trio('x-ratelimit', '-1', '-1', '0')],
  ['fields that two layers each set', trio('ratelimit', '5, 50', '4, 49')],
  ['a broken structured field', { ratelimit: '"a;r=1' }],
  ['a negative remaining', { ratelimit: '"a";r=-1' }],
  ['a policy alone', { 'ratelimit-policy': '"a";q=1' }],
  ['a cached response', { ratelimit: '"a";r=0;t=9', age: '3' }],
  ['previews that are not enforced', { 'beta-ratelimit': '"a";r=0', ...trio('x-beta-ratelimit', '9', '0') }],
  ['a value past the length limit', { ratelimit: `"${'a'.repeat(2048)}";r=1` }],
  ['no headers', undefined],
])('ignores %s', (_, headers) => expect(parse(headers)).toEqual({ limits: [] }));

test('gives every field, and leaves the unknown undefined', () => {
  expect(parse({ ratelimit: '"a";r=5;t=9', 'ratelimit-policy': '"a";q=20;w=60;pk=:YWJj:' }).limits).toEqual([
    {
      policyName: 'a',
      remaining: 5,
      quota: 20,
      quotaUnit: 'requests',
      resetSeconds: 9,
      windowSeconds: 60,
      partitionKey: 'YWJj',
      remainingPercentage: 0.25,
    },
  ]);
  expect(parse({ 'x-ratelimit-remaining': '5' }).limits).toEqual([
    { policyName: 'default', remaining: 5, quotaUnit: 'requests' },
  ]);
});

test('names a bucket as the server does', () => {
  expect(parse({ 'x-ratelimit-remaining': '5', 'x-ratelimit-resource': 'search' }).limits).toMatchObject([
    { policyName: 'search', bucket: 'search' },
  ]);
});

test.each(['requests', 'tokens', 'project-tokens', 'tokens_usage_based'])(
  "takes OpenAI's reset of %s for a refill, and Azure's for a window",
  (unit) => {
    const refill = (reset) =>
      parse({
        [`x-ratelimit-limit-${unit}`]: '900',
        [`x-ratelimit-remaining-${unit}`]: '300',
        [`x-ratelimit-reset-${unit}`]: reset,
      }).limits[0].refillPerSecond;
    expect([refill('6s'), refill('6')]).toEqual([100, undefined]);
  },
);

test.each([
  new AxiosHeaders({ RateLimit: '"a";r=5' }),
  new Headers({ RateLimit: '"a";r=5' }),
  new Map([['RATELIMIT', '"a";r=5']]),
])('reads any container of headers (%#)', (headers) => expect(read(headers)).toEqual(['5/? requests ? ?']));

describe('Retry-After', () => {
  test.each([
    ['120', 120],
    ['0.5', 0.5],
    ['Tue, 04 May 2027 08:00:30 GMT', 30],
    ['Tuesday, 04-May-27 08:00:30 GMT', 30],
    ['Tue May  4 08:00:30 2027', 30],
    ['-1', undefined],
    ['soon', undefined],
  ])('%s', (value, seconds) => expect(parse({ 'Retry-After': value }, 429).retryAfterSeconds).toBe(seconds));

  test('counts only on a refusal', () => {
    const seconds = [429, 503, 403, 418, 408, 200, 302, 500].map(
      (status) => parse({ 'retry-after': '5' }, status).retryAfterSeconds,
    );
    expect(seconds).toEqual([5, 5, 5, 5, 5, undefined, undefined, undefined]);
  });

  test('prefers milliseconds, unless they are 0', () => {
    const seconds = ['1500', '0'].map(
      (ms) => parse({ 'retry-after-ms': ms, 'retry-after': '2' }, 429).retryAfterSeconds,
    );
    expect(seconds).toEqual([1.5, 2]);
  });

  test("takes the longest of NestJS's named ones", () => {
    expect(parse({ 'retry-after-short': '2', 'retry-after-long': '40' }, 429).retryAfterSeconds).toBe(40);
  });
});

test.each([
  ['sent twice', { 'retry-after': '7, 9' }, 429, 9],
  ['sent twice as a date', { 'retry-after': Array(2).fill('Tue, 04 May 2027 08:00:07 GMT') }, 429, 7],
  ['under a longer name', { 'x-rate-limit-retry-after-seconds': '7' }, 429, 7],
  ['on a 529', { 'retry-after': '7' }, 529, 7],
])('reads a Retry-After that is %s', (_, headers, status, seconds) =>
  expect(parse(headers, status).retryAfterSeconds).toBe(seconds),
);
