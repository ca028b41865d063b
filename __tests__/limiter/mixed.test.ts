// Any mix of the features at once: every call settles, none is sent late, the counts are true and the limits hold.
import * as fc from 'fast-check';
import { fixedWindow } from '../../examples/servers/limiters.js';
import { MemoryStore } from '../../src/index.js';
import { onFakeTime, sleep } from '../support/clock.js';
import { network, ok, refuse } from '../support/network.js';
import { expectAlways } from '../support/seeds.js';

const [PER_MS, MAX_CALLS] = [1000, 60];
const EPOCH = Date.parse('2027-03-10T23:40:00Z');
const dayAt = (ms) => Math.floor((EPOCH + ms) / 86_400_000);
const maybe = (...values) => fc.constantFrom(undefined, ...values);

const settings = fc.record({
  seed: fc.nat(),
  workers: fc.constantFrom(0, 0, 1, 3),
  maxConcurrent: maybe(1, 4),
  max: maybe(3, 20),
  cap: maybe(2),
  maxCount: fc.constantFrom(25, 1000),
  whenExhausted: fc.constantFrom('reject', 'wait'),
  trueCost: maybe(1, 30),
  prepareMs: maybe(0, 50, 400),
  throttlingMs: maybe(0, 200),
  server: fc.constantFrom('free', 'stated', 'silent', 'flaky'),
});
const call = fc.record({
  afterMs: fc.constantFrom(0, 0, 30, 2000),
  method: fc.constantFrom('get', 'post', 'put'),
  route: fc.constantFrom('a', 'b'),
  token: fc.constantFrom('x', 'y'),
  priority: maybe(1, 2),
  group: maybe('g', 'h'),
  quotaKey: maybe('q', 'q', ['q', 'r']),
  abortMs: maybe(undefined, undefined, 0, 60, 1500),
  maxWaitMs: maybe(undefined, undefined, 0, 900),
});

function serverOf(kind) {
  const count = fixedWindow(8, 2000);
  return (_, now) => {
    const { allowed, remaining, resetMs } = count(now);
    if (kind === 'free') return ok();
    if (kind === 'flaky') return Math.random() < 0.3 ? refuse() : ok();
    const headers =
      kind === 'stated' ? { ratelimit: `"a";r=${remaining};t=${Math.ceil(resetMs / 1000)}` } : {};
    return (allowed ? ok : refuse)(headers);
  };
}

function distant(store) {
  const update = async (...args) => (await sleep(3), store.update(...args), sleep(3));
  return { update };
}

function optionsOf({ maxConcurrent, max, cap, maxCount, whenExhausted, trueCost, prepareMs, throttlingMs }) {
  const quota = [
    { strategy: 'daily', maxCount, whenExhausted },
    { strategy: 'lifetime', maxCount: 1e6, unit: 'tokens' },
  ];
  return {
    maxConcurrent,
    limits: [max && { max, perMs: PER_MS }, cap && { max: cap, unit: 'concurrent-requests' }].filter(Boolean),
    quotaLimits: { q: quota, r: { strategy: 'lifetime', maxCount: 1000 } },
    estimateCost: () => ({ tokens: 10 }),
    actualCost: trueCost && (() => ({ tokens: trueCost })),
    beforeSend: prepareMs === undefined ? undefined : () => sleep(prepareMs * Math.random()),
    onThrottling: throttlingMs === undefined ? undefined : () => sleep(throttlingMs),
  };
}

async function mix(spec, calls) {
  const net = network(serverOf(spec.server));
  const store = spec.workers ? distant(new MemoryStore()) : undefined;
  const faults = [];
  const options = { ...optionsOf(spec), store, onError: (error) => faults.push(error) };
  const apis = Array.from({ length: spec.workers || 1 }, () => net.client(options));
  const idOf = ({ path }) => Number(path.split('#')[1]);

  async function make({ afterMs, method, route, token, quotaKey, abortMs, ...rateLimit }, id) {
    await sleep(afterMs);
    const abort = new AbortController();
    if (abortMs !== undefined) setTimeout(() => abort.abort(), abortMs);
    const config = { method, quotaKey, rateLimit, signal: abort.signal, headers: { Authorization: token } };
    await apis[id % apis.length](`/${route}#${id}`, config).catch(
      (error) => error.isAxiosError || faults.push(error),
    );
    return net.log.length;
  }
  const sentAtEnds = await Promise.all(calls.map(make));
  await sleep(60_000);

  expect(faults).toEqual([]);
  expect(net.log.filter((entry, index) => index >= sentAtEnds[idOf(entry)])).toEqual([]);
  for (const { limiter } of apis) expect(limiter.getState()).toMatchObject({ queued: 0, inFlight: 0 });

  const charged = net.log.filter((entry) => calls[idOf(entry)].quotaKey);
  const { limits } = await apis[0].limiter.getQuota('q');
  const onDay = (day) => charged.filter(({ sentAt }) => dayAt(sentAt) === day).length;
  for (const { sentAt } of charged) expect(onDay(dayAt(sentAt))).toBeLessThanOrEqual(spec.maxCount);
  expect(limits[0].used).toBe(onDay(dayAt(performance.now())));
  expect(limits[1].used).toBe((spec.trueCost ?? 10) * charged.filter(({ refused }) => !refused).length);
  const both = charged.filter((entry) => Array.isArray(calls[idOf(entry)].quotaKey));
  expect((await apis[0].limiter.getQuota('r')).used).toBe(both.length);

  const mostAtOnce = Math.min(spec.cap ?? Infinity, (spec.maxConcurrent ?? Infinity) * apis.length);
  expect(net.mostInFlight()).toBeLessThanOrEqual(mostAtOnce);
  for (const [index, { sentAt }] of net.log.entries())
    expect(sentAt - (net.log[index - spec.max]?.sentAt ?? -Infinity)).toBeGreaterThanOrEqual(PER_MS);
}

test('every call settles, none is sent after that, the counts equal what was sent, and the limits hold', async () => {
  const calls = fc.array(call, { minLength: 1, maxLength: MAX_CALLS, size: 'max' });
  const property = fc.asyncProperty(settings, calls, (spec, calls) =>
    onFakeTime(() => mix(spec, calls), { seed: spec.seed, epoch: EPOCH }),
  );
  await expectAlways(property, 60);
}, 600_000);
