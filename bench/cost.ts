// What a request costs when there is nothing to wait for, as a multiple of bare axios on the same stub adapter or socket.
import rateLimit from 'axios-rate-limit';
import Bottleneck from 'bottleneck';
import { execFileSync, fork } from 'node:child_process';
import { once } from 'node:events';
import { drive } from '../examples/servers/drive.js';
import { clock, median, table, times } from './support/report.js';
import { attachRateLimit, axios, createRateLimiter, MemoryStore } from './support/subject.js';

const MAX = 1e9;
const reset = () => Math.ceil(Date.now() / 1000) + 3600;

/** Each answer has a new `remaining`, so that no parse can be reused whole. */
const DIALECTS = {
  none: () => ({}),
  ietf: (left) => ({
    ratelimit: `"default";r=${left};t=3600`,
    'ratelimit-policy': `"default";q=${MAX};w=3600`,
  }),
  twoPolicies: (left) => ({
    ratelimit: `"hour";r=${left};t=3600, "day";r=${left + MAX};t=86400`,
    'ratelimit-policy': `"hour";q=${MAX};w=3600, "day";q=${2 * MAX};w=86400`,
  }),
  partitioned: (left) => ({
    ratelimit: `"default";r=${left};t=3600;pk=:dGVuYW50:`,
    'ratelimit-policy': `"default";q=${MAX};w=3600;pk=:dGVuYW50:`,
  }),
  draft7: (left) => ({
    ratelimit: `limit=${MAX}, remaining=${left}, reset=3600`,
    'ratelimit-policy': `${MAX};w=3600`,
  }),
  github: (left) => ({
    'x-ratelimit-limit': `${MAX}`,
    'x-ratelimit-remaining': `${left}`,
    'x-ratelimit-used': `${MAX - left}`,
    'x-ratelimit-reset': `${reset()}`,
    'x-ratelimit-resource': 'core',
    date: new Date().toUTCString(),
  }),
  openai: (left) => ({
    'x-ratelimit-limit-requests': `${MAX}`,
    'x-ratelimit-remaining-requests': `${left}`,
    'x-ratelimit-reset-requests': `${MAX - left}ms`,
    'x-ratelimit-limit-tokens': `${MAX * 100}`,
    'x-ratelimit-remaining-tokens': `${left * 100}`,
    'x-ratelimit-reset-tokens': `${(MAX - left) / 1000}s`,
  }),
  anthropic: (left) => {
    const full = new Date(reset() * 1000).toISOString().replace('.000', '');
    const headers = { date: new Date().toUTCString() };
    for (const unit of ['requests', 'tokens', 'input-tokens', 'output-tokens']) {
      headers[`anthropic-ratelimit-${unit}-limit`] = `${MAX}`;
      headers[`anthropic-ratelimit-${unit}-remaining`] = `${left}`;
      headers[`anthropic-ratelimit-${unit}-reset`] = full;
    }
    return headers;
  },
  discord: (left) => ({
    'x-ratelimit-limit': `${MAX}`,
    'x-ratelimit-remaining': `${left}`,
    'x-ratelimit-reset': `${reset()}.123`,
    'x-ratelimit-reset-after': `${3000 + (left % 1000) / 1000}`,
    'x-ratelimit-bucket': 'abcd1234',
  }),
  shopify: (left) => ({ 'x-shopify-shop-api-call-limit': `${MAX - left}/${MAX}` }),
};

const quotaLimits = Object.fromEntries(
  Array.from({ length: 50 }, (_, n) => [
    `quota-${n}`,
    { strategy: 'daily', maxCount: MAX, timeZone: 'America/Los_Angeles' },
  ]),
);
const ours = (options?) => (api) => (attachRateLimit(api, options), api.get);
const { signal } = new AbortController();
const bearer = { headers: { Authorization: 'Bearer 0123456789abcdef0123456789abcdef' } };

const fetching = (api, fetch) => async (path) => (await fetch(api.defaults.baseURL + path)).text();

/** A dialect, a way to wrap an instance, the config of each request, which bare axios gets too, and what stands in for bare axios. */
const CASES = {
  'IETF headers': ['ietf', ours()],
  'IETF headers, a quotaKey among 50': ['ietf', ours({ quotaLimits }), { quotaKey: 'quota-25' }],
  'IETF headers, a declared limit': ['ietf', ours({ limits: [{ max: MAX, perMs: 1000 }] })],
  'IETF headers, onRateLimitInfo': ['ietf', ours({ onRateLimitInfo() {} })],
  'IETF headers, a shared MemoryStore': ['ietf', ours({ store: new MemoryStore() })],
  'IETF headers, a signal and a priority': ['ietf', ours(), { signal, rateLimit: { priority: 1 } }],
  'IETF headers, two policies': ['twoPolicies', ours()],
  'IETF headers, a partition key': ['partitioned', ours()],
  'IETF draft 7 headers': ['draft7', ours()],
  'GitHub headers, a token': ['github', ours(), bearer],
  'OpenAI headers, a token and a cost': ['openai', ours(), { ...bearer, quotaCost: { tokens: 100 } }],
  'Anthropic headers, a token': ['anthropic', ours(), bearer],
  'Discord headers, a token': ['discord', ours(), bearer],
  'Shopify headers, a token': ['shopify', ours(), bearer],
  'no headers': ['none', ours()],
  'IETF headers, over a loopback socket': ['socket', ours()],
  'fetch, over a loopback socket': [
    'socket',
    (api) => fetching(api, createRateLimiter().createFetch()),
    undefined,
    (api) => fetching(api, fetch),
  ],
  'axios-rate-limit': ['ietf', (api) => rateLimit(api, { maxRequests: MAX, perMilliseconds: 1000 }).get],
  Bottleneck: ['ietf', (api) => new Bottleneck({ reservoir: MAX }).wrap(api.get)],
};

/** Bare and wrapped take turns in short rounds, so that noise falls on both. */
async function measure(name: string, callers: number) {
  const [dialect, wrap, config, unwrap = (api) => api.get] = CASES[name];
  const [origin] =
    dialect === 'socket'
      ? await once(fork('support/plain-server.ts'), 'message')
      : ['https://api.example.com'];
  const stub = (left) => async (config) => ({
    status: 200,
    statusText: 'OK',
    data: '',
    config,
    headers: DIALECTS[dialect](--left),
  });
  const create = (version) =>
    axios.create({ baseURL: `${origin}/${version}`, ...(dialect !== 'socket' && { adapter: stub(MAX) }) });
  const [bare, wrapped] = [unwrap(create('v1')), wrap(create('v2'))];
  const round = async (get, calls) =>
    (await clock(() => drive(calls, callers, (n) => get(`/items/${n}`, config)))) / calls;

  // The peers spend a timer on each request, so they get fewer.
  const [calls, count] = /rate-limit|Bottleneck/.test(name)
    ? [300, 9]
    : dialect === 'socket'
      ? [500, 45]
      : [1000, 60];
  const rounds = [];
  for (let n = 0; n < count; n++)
    rounds.push([await round(bare, Math.max(500, calls)), await round(wrapped, calls)]);
  const warm = rounds.slice(rounds.length / 3);
  return {
    bareUs: median(warm.map(([bare]) => bare)) * 1000,
    ratio: median(warm.map(([bare, wrapped]) => wrapped / bare)),
  };
}

const [only, callers] = process.argv.slice(2);
if (callers) {
  console.log(JSON.stringify(await measure(only, Number(callers))));
  process.exit();
}
// A process for each, so that no case shapes the compiled code of another.
const inProcess = (name, callers) =>
  JSON.parse(
    execFileSync(process.execPath, [...process.execArgv, process.argv[1], name, callers], {
      encoding: 'utf8',
    }),
  );
table(
  'Cost per request',
  Object.keys(CASES)
    .filter((name) => name.includes(only ?? ''))
    .map((name) => {
      const [one, twenty] = [inProcess(name, '1'), inProcess(name, '20')];
      return {
        case: name,
        'bare axios': `${one.bareUs.toFixed(0)} µs`,
        '1 caller': times(one.ratio),
        '20 callers': times(twenty.ratio),
      };
    }),
);
