import * as fc from 'fast-check';
import { parseRateLimitHeaders } from '../../src/index.js';

const words = fc.constantFrom(
  ...'x ratelimit rate limit remaining reset after used usage policy tokens requests ms minute 24hour window bucket quota retry date age anthropic constructor'.split(
    ' ',
  ),
);
const name = fc.oneof(
  fc.array(words, { minLength: 1, maxLength: 5 }).map((parts) => parts.join('-')),
  fc.constantFrom(
    'ratelimit',
    'ratelimit-policy',
    'x-ratelimit-limit',
    'x-ratelimit-remaining',
    'x-ratelimit-reset',
    'retry-after',
    '__proto__',
  ),
  fc.constantFrom(
    'x-shopify-shop-api-call-limit',
    'x-ratelimit-usage',
    'x-ratelimit-reset-tokens',
    'x-ratelimit-remaining-tokens',
    'x-ratelimit-limit-tokens',
  ),
);
const piece = fc.oneof(
  fc.constantFrom(
    ...'"a" ;r= ;t= ;q= ;w= ;pk=:YQ==: ;qu= , : / . - ( ) ms s limit= remaining= reset= 1e999 NaN 0 __proto__'.split(
      ' ',
    ),
    '9'.repeat(400),
  ),
  fc.integer().map(String),
);
const value = fc.oneof(
  fc.nat().map(String),
  fc.array(piece, { maxLength: 8 }).map((parts) => parts.join('')),
  fc.string({ unit: 'binary' }),
  fc.anything(),
);

test('never throws, and yields only finite numbers of 0 or more', () => {
  let limitsSeen = 0;
  fc.assert(
    fc.property(fc.dictionary(name, value, { maxKeys: 12 }), fc.constantFrom(200, 429), (headers, status) => {
      const { limits, retryAfterSeconds } = parseRateLimitHeaders(headers, { status, now: 1.8e12 });
      limitsSeen += limits.length;
      const numbers = [retryAfterSeconds, ...limits.flatMap(Object.values)].filter(
        (each) => typeof each === 'number',
      );
      return numbers.every((each) => Number.isFinite(each) && each >= 0);
    }),
    { seed: 7, numRuns: 4000 },
  );
  expect(limitsSeen).toBeGreaterThan(100);
});

test('reads each header once, and keeps at most sixteen limits, so the work is linear in the input', () => {
  let reads = 0;
  const headers = Object.fromEntries(
    Array.from({ length: 20_000 }, (_, i) => [`x-ratelimit-remaining-n${i}`, `${i}`]),
  );
  const counted = new Proxy(headers, { get: (target, key) => (reads++, target[key]) });
  expect(parseRateLimitHeaders(counted).limits).toHaveLength(16);
  expect(reads).toBeLessThanOrEqual(20_001);
});

test('takes __proto__ for an ordinary policy name', () => {
  const { limits } = parseRateLimitHeaders({
    ratelimit: '"__proto__";r=1',
    'ratelimit-policy': '"__proto__";q=2',
  });
  expect(limits).toMatchObject([{ policyName: '__proto__', remaining: 1, quota: 2 }]);
});

test('reads a decimal exactly as Number does, and a duration as the sum of its parts', () => {
  const resetOf = (reset) =>
    parseRateLimitHeaders({ 'x-ratelimit-remaining': '1', 'x-ratelimit-reset': reset }).limits[0]
      .resetSeconds;
  const decimal = fc.stringMatching(/^\d{1,4}(\.\d{1,18})?$/);
  fc.assert(
    fc.property(decimal, decimal, (a, b) => {
      expect([a, `${a}s`, `${a}ms`, `${a}h${b}m`, `${a}m${b}ms`].map(resetOf)).toEqual([
        +a,
        +a,
        a / 1000,
        a * 3600 + b * 60,
        a * 60 + b / 1000,
      ]);
    }),
    { seed: 7, numRuns: 500 },
  );
  const malformed = ['.5', '5.', '1.2.3', '0x10', '1e3', 's', '1s1s', '1s1m', '1m30', '1 s', '-1s', '1x'];
  expect(malformed.map(resetOf)).toEqual(malformed.map(() => undefined));
});

test('reads the usual forms of RateLimit as a full parse does', () => {
  const digits = fc.stringMatching(/^\d{1,16}$/);
  const space = fc.constantFrom('', ' ');
  const pk = fc.constantFrom('', ';pk=:YQ==:', '; pk=:YWJj:', ';pk=:YQ:', ';pk=:Y:', ';pk=:a_b=:', ';pk=::');
  const item = fc
    .tuple(fc.constantFrom('a', 'b c', '', 'x,y'), digits, digits, space, pk)
    .map(([name, r, t, space, pk]) => `"${name}";${space}r=${r};${space}t=${t}${pk}`);
  const field = fc.oneof(
    fc
      .tuple(fc.array(item, { minLength: 1, maxLength: 3 }), fc.constantFrom(',', ', ', ' , ', ' ', ',,'))
      .map(([items, comma]) => items.join(comma)),
    fc
      .tuple(digits, digits, digits, space)
      .map(
        ([limit, left, reset, space]) => `limit=${limit},${space}remaining=${left},${space}reset=${reset}`,
      ),
  );
  const read = (ratelimit) =>
    parseRateLimitHeaders({ ratelimit, 'ratelimit-policy': '"a";q=9;pk=:YQ==:' }, { now: 1.8e12 });
  fc.assert(
    // A parameter that no draft has makes the form unusual, and changes nothing else.
    fc.property(field, (text) => expect(read(text)).toEqual(read(`${text};other`))),
    { seed: 7, numRuns: 2000 },
  );
});
