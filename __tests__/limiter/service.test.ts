// What a service needs: `close`, `reset`, `onRefusal`, `totals`, `retryAt` and the warning of a long wait.
import { ietf } from '../../examples/servers/apis.js';
import { createRateLimiter, MemoryStore } from '../../src/index.js';
import { sleep } from '../support/clock.js';
import { track } from '../support/harness.js';
import { job, network, ok, refuse, simulate } from '../support/network.js';

const quotaLimits = { q: { strategy: 'lifetime', maxCount: 1000 } };
const CLOSED = { code: 'ERR_RATE_LIMIT_EXCEEDED', reason: 'closed' };
const never = () => new Promise(() => {});

describe('close', () => {
  simulate('rejects what waits and what comes later, and waits for what is in flight', async () => {
    const net = network(ietf(3, 50_000), { service: () => 3000 });
    const api = net.client({ quotaLimits, maxConcurrent: 2 });
    const calls = Array.from({ length: 6 }, () => track(api.get('/items', { quotaKey: 'q' })));
    const task = jest.fn();
    await api.limiter.schedule(() => {});
    await sleep(1000);
    const waiting = track(api.limiter.schedule(task));
    await api.limiter.close();
    await sleep(0);

    expect(calls.map(({ value, error }) => value?.status ?? error.reason)).toEqual([
      200,
      200,
      ...Array(4).fill('closed'),
    ]);
    expect(waiting.error).toMatchObject(CLOSED);
    await expect(api.get('/items', { rateLimit: false })).rejects.toMatchObject(CLOSED);
    await expect(api.limiter.schedule(task)).rejects.toMatchObject(CLOSED);
    await api.limiter.close();
    expect(task).not.toHaveBeenCalled();
    expect(net.log).toHaveLength(2);
    expect((await api.limiter.getQuota('q')).used).toBe(2);
  });

  simulate('gives a refused call its refusal', async () => {
    const api = network(() => refuse({ 'retry-after': 40 })).client();
    const call = api.get('/items').catch(({ response }) => response);
    await sleep(1000);
    await api.limiter.close();
    expect(await call).toMatchObject({ status: 429, throttling: { attempts: 1, retryAt: expect.any(Date) } });
  });

  for (const hook of ['beforeSend', 'onThrottling'])
    simulate(`does not wait for a ${hook} that hangs`, async () => {
      const api = network(() => ok()).client({ [hook]: never, limits: [{ max: 1, perMs: 50_000 }] });
      const calls = [1, 2].map(() => track(api.get('/items')));
      await sleep(1000);
      await api.limiter.close();
      await sleep(0);
      expect(calls[1].error).toMatchObject(CLOSED);
    });

  simulate('leaves a store with all the news, and never asks it again', async () => {
    const shared = new MemoryStore();
    let record;
    const update = jest.fn(async (key, change) => {
      await sleep(2);
      shared.update(key, (...args) => {
        const write = change(...args);
        if (write && key.startsWith('pace:')) record = JSON.parse(write.text);
        return write;
      });
    });
    const api = network(() => ok(), { leg: () => 0 }).client({ store: { update } });
    await job(100, 1, () => api.get('/items'));
    await api.limiter.close();
    expect(record.flights).toEqual([]);
    update.mockClear();
    await sleep(10_000);
    expect(update).not.toHaveBeenCalled();
  });
});

describe('reset', () => {
  for (const [name, spent] of Object.entries({
    'a pause': refuse({ 'retry-after': 50 }),
    'a budget': refuse({ ratelimit: '"a";r=0;t=50' }),
  }))
    simulate(`ends ${name}, for the calls that wait too`, async () => {
      let answer = spent;
      const api = network(() => answer).client();
      const all = job(20, Infinity, (n) => api.get(`/items/${n % 5}`));
      await sleep(5000);
      answer = ok();
      await api.limiter.reset();
      const { errors, seconds } = await all;
      expect(errors).toEqual([]);
      expect(seconds).toBeLessThan(6);
    });

  simulate('reaches one key alone, in the store too', async () => {
    const store = new MemoryStore();
    const net = network(() => ok({ ratelimit: '"a";r=0;t=50' }));
    const on = (stateKey) => ({ rateLimit: { stateKey, maxWaitMs: 1000 } });
    for (const stateKey of ['a', 'b']) await net.client({ store }).get('/items', on(stateKey));
    await createRateLimiter({ store }).reset('a');
    const api = net.client({ store });
    expect((await api.get('/items', on('a'))).status).toBe(200);
    await expect(api.get('/items', on('b'))).rejects.toMatchObject({ reason: 'max-wait' });
  });

  simulate('keeps the counts of quotas and declared limits, and is safe for calls in flight', async () => {
    const limits = [{ max: 5, perMs: 30_000, perKey: true }];
    const api = network(ietf(3, 1000)).client({ quotaLimits, limits });
    const all = job(6, Infinity, () => api.get('/items', { quotaKey: 'q' }));
    for (let n = 0; n < 20; n++, await sleep(15)) await api.limiter.reset();
    const { errors, seconds } = await all;
    expect(errors).toEqual([]);
    expect(seconds).toBeGreaterThan(30);
    expect((await api.limiter.getQuota('q')).used).toBe(api.limiter.getState().totals.sent);
  });
});

describe('a refusal', () => {
  simulate('is told to onRefusal each time, and is counted in the totals', async () => {
    const answers = [refuse({ 'retry-after': 2 }, { why: 'busy' }), refuse({ 'retry-after': 900 })];
    const events = [];
    const api = network(() => answers.shift() ?? ok()).client({
      maxWaitMs: 10_000,
      onRefusal: (event) => events.push(event),
    });
    await expect(api.get('/items?secret=1')).rejects.toMatchObject({ response: { status: 429 } });
    await api.get('/other');
    const where = { requestUri: 'https://api.test/items', stateKey: 'api.test' };
    expect(events).toMatchObject([
      { ...where, attempt: 1, resend: true, response: { data: { why: 'busy' } } },
      { ...where, attempt: 2, resend: false },
    ]);
    expect(api.limiter.getState().totals).toEqual({ sent: 3, refused: 2, waitedMs: 2000 });
  });

  simulate('costs no call if onRefusal throws', async () => {
    const [answers, error, onError] = [[refuse()], new Error('no'), jest.fn()];
    const api = network(() => answers.shift() ?? ok()).client({
      onRefusal: () => Promise.reject(error),
      onError,
    });
    expect((await api.get('/items')).throttling).toEqual({ waitedMs: expect.any(Number), attempts: 2 });
    expect(onError).toHaveBeenCalledWith(error);
  });

  for (const [headers, seconds] of [
    [{ 'retry-after': '70' }, 70],
    [{ ratelimit: '"a";r=0;t=90' }, 90],
    [{}, undefined],
  ])
    simulate(`with ${JSON.stringify(headers)} says when to try again, through axios and fetch`, async () => {
      const api = network(() => refuse(headers), { leg: () => 0 }).client({ resend: false });
      const fetch = async () => new Response('', { status: 429, headers });
      const responses = [
        await api.get('/items', { validateStatus: null }),
        await api.limiter.createFetch({ fetch })('https://other.test'),
      ];
      for (const { throttling } of responses)
        expect(throttling.retryAt?.getTime()).toBe(seconds && Date.now() + 1000 * seconds);
    });
});

describe('a wait of over a minute', () => {
  const warn = jest.spyOn(console, 'warn').mockImplementation(() => {});
  beforeEach(() => warn.mockClear());
  const run = (server, options, calls = 4) => {
    const api = network(server).client(options);
    return job(calls, Infinity, () => api.get('/items?secret=1', { headers: { Authorization: 'secret' } }));
  };

  simulate('is told once for a key, with no secret', async () => {
    await run(ietf(1, 2_460_000));
    expect(warn.mock.calls).toEqual([
      [expect.stringMatching(/api\.test#\w+ will wait 2460 s \(exhausted\)/)],
    ]);
    expect(warn.mock.calls[0][0]).not.toContain('secret');
  });

  simulate('is told when it comes of a long backlog, or is that of a task', async () => {
    await run(ietf(1, 1000), {}, 90);
    const api = network(ietf(1, 600_000)).client();
    await job(2, Infinity, () => api.limiter.schedule(() => api.get('/items')));
    expect(warn).toHaveBeenCalledTimes(2);
  });

  simulate('is not told if it is shorter, is not sat out, or onThrottling hears of it', async () => {
    await run(ietf(2, 50_000));
    await run(ietf(1, 600_000), { maxWaitMs: 1000 });
    await run(ietf(1, 600_000), { onThrottling() {} });
    expect(warn).not.toHaveBeenCalled();
  });
});
