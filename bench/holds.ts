// CPU for each call of a backlog, under every kind of hold, on fake time and a 512 MB heap. It should not grow with the backlog.
import { execFileSync } from 'node:child_process';
import { onFakeTime, sleep } from '../__tests__/support/clock.js';
import { fixedWindow } from '../examples/servers/limiters.js';
import { count, table, times } from './support/report.js';
import { attachRateLimit, axios, MemoryStore } from './support/subject.js';

const refusal = (headers = {}) => ({ status: 429, headers });
const daily = (maxCount, rest = {}) => ({ strategy: 'daily', maxCount, whenExhausted: 'wait', ...rest });
const declared = { limits: [{ max: 50, perMs: 1000 }] };

/** A server that allows `max` calls a second to each of the names that `nameOf` gives, and says so if it has a `dialect`. */
function limited(max, dialect?, nameOf = (config) => config.url.slice(0, 0)) {
  const windows = new Map();
  return (config) => {
    if (!windows.has(nameOf(config))) windows.set(nameOf(config), fixedWindow(max, 1000));
    const { allowed, remaining, resetMs } = windows.get(nameOf(config))(Date.now());
    return { status: allowed ? 200 : 429, headers: dialect?.(max, remaining, resetMs / 1000) ?? {} };
  };
}
const ietf = (max, left, reset) => ({
  ratelimit: `"default";r=${left};t=${Math.ceil(reset)}`,
  'ratelimit-policy': `"default";q=${max};w=1`,
});
const discord = (max, left, reset) => ({
  'x-ratelimit-limit': max,
  'x-ratelimit-remaining': left,
  'x-ratelimit-reset-after': reset,
  'x-ratelimit-bucket': 'abcd',
});
function refusingOnce(headers?, seen = new Set()) {
  return ({ url }) => (seen.has(url) ? {} : (seen.add(url), refusal(headers)));
}

const item = (n) => ({ url: `/items/${n}` });
const charged = (n) => ({ ...item(n), quotaKey: 'all' });
const byKey = (n) => ({ ...item(n), headers: { Authorization: `Bearer ${n >> 1}` } });
const byChannel = (n) => ({ url: `/channels/${n >> 1}/messages`, method: 'post' });
const channels = () => limited(1, discord, ({ url }) => url);

/** For a number of calls: the options, the server, each call's config, and what follows its answer. */
const CASES = {
  'a stated limit': () => ({ server: limited(50, ietf) }),
  'a learned rate': () => ({ server: limited(50) }),
  'a declared limit, with onThrottling': () => ({ options: { ...declared, onThrottling() {} } }),
  'maxConcurrent, a group for each call': () => ({
    options: { maxConcurrent: 5 },
    call: (n) => ({ ...item(n), rateLimit: { group: `${n}`, maxWaitMs: 1e9 } }),
  }),
  'maxConcurrent, a slow beforeSend': () => ({ options: { maxConcurrent: 5, beforeSend: () => sleep(300) } }),
  'each call refused once, by itself': () => ({
    options: { isRateLimited: ({ status }) => status === 429 && { scope: 'call' } },
    server: refusingOnce({ 'retry-after': 5 }),
  }),
  'repeats of a refused GET': () => ({ server: refusingOnce({ 'retry-after': 5 }), call: () => item(0) }),
  'writes to one URL': () => ({ server: refusingOnce(), call: () => ({ ...item(0), method: 'put' }) }),
  'keys, each with a limit': () => ({
    server: limited(1, ietf, ({ headers }) => headers.Authorization),
    call: byKey,
  }),
  'keys, a store and no baseURL': () => ({
    options: { ...declared, store: new MemoryStore() },
    call: (n) => ({ ...byKey(n), url: 'https://api.test/items' }),
    baseURL: '',
  }),
  'Discord channels': () => ({ server: channels(), call: byChannel }),
  'Discord channels, a limit for the key': () => ({
    options: { maxConcurrent: 3, limits: [{ max: 50, perMs: 1000, perKey: true }] },
    server: channels(),
    call: byChannel,
  }),
  "a gateway that mixes OpenAI's and Anthropic's headers": () => ({
    options: { maxConcurrent: 5 },
    server: ({ url }) => ({
      headers: {
        [/[02468]$/.test(url) ? 'x-ratelimit-remaining-requests' : 'anthropic-ratelimit-requests-remaining']:
          1e6,
      },
    }),
    call: (n) => ({ ...item(n), method: 'post', data: { model: `model-${n % 2}` } }),
  }),
  'tenants that wait for their quotas': () => ({
    options: { ...declared, quotaLimits: () => daily(1) },
    call: (n) => ({ ...item(n), quotaKey: `tenant ${n >> 1}` }),
  }),
  'adjustQuota after each call': (calls) => ({
    options: { maxConcurrent: 5, quotaLimits: { all: daily(5 * calls) } },
    call: (n) => ({ ...byKey(n), quotaKey: 'all', quotaCost: 10 }),
    then: (limiter) => limiter.adjustQuota('all', -1),
  }),
  'calls that wait for refunds': (calls) => ({
    options: { quotaLimits: { all: daily(2 * calls) }, estimateCost: () => calls / 10, actualCost: () => 1 },
    call: charged,
  }),
  "calls that cost more than they reserve, near a quota's end": (calls) => ({
    options: { quotaLimits: { all: daily(calls * 10) }, estimateCost: () => 1, actualCost: () => 500 },
    call: charged,
  }),
};

/** Microseconds of CPU for each call. It fails if a call does. */
async function measure(name: string, calls: number): Promise<number> {
  const { options, server, call = item, then, baseURL = 'https://api.test' } = CASES[name](calls);
  async function adapter(config) {
    const answer = { status: 200, headers: {}, data: '', config, ...server?.(config) };
    await sleep(20 + 40 * Math.random());
    return answer;
  }
  const api = axios.create({ baseURL, adapter });
  const start = process.cpuUsage();
  await onFakeTime(
    async () => {
      const limiter = attachRateLimit(api, options);
      await Promise.all(
        Array.from({ length: calls }, async (_, n) => {
          const { status } = await api.request(call(n));
          if (status !== 200) throw new Error(`${name}: call ${n} was lost`);
          await then?.(limiter);
        }),
      );
    },
    { maxMs: Infinity },
  );
  const { user, system } = process.cpuUsage(start);
  return (user + system) / calls;
}

const [only = '', isChild] = process.argv.slice(2);
if (isChild) {
  for (let n = 0; n < 3; n++) await measure(only, 2000);
  console.log(JSON.stringify([await measure(only, 2000), await measure(only, 20_000)]));
  process.exit();
}
const node = ['--max-old-space-size=512', ...process.execArgv, process.argv[1]];
table(
  'CPU for each call of a backlog',
  Object.keys(CASES)
    .filter((name) => name.includes(only))
    .map((name) => {
      const [small, large] = JSON.parse(
        execFileSync(process.execPath, [...node, name, 'child'], { encoding: 'utf8' }),
      );
      return {
        backlog: name,
        '2,000': `${count(small)} µs`,
        '20,000': `${count(large)} µs`,
        ratio: times(large / small),
      };
    }),
);
