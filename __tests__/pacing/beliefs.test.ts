// Stated limits that we could come to believe wrongly, on fake time.
import { discord, github, ietf, openai } from '../../examples/servers/apis.js';
import { fixedWindow, slidingWindow } from '../../examples/servers/limiters.js';
import { MemoryStore } from '../../src/index.js';
import { onFakeTime, sleep } from '../support/clock.js';
import { trio } from '../support/dialects.js';
import { job, network, ok, refuse, silent, simulate, stream } from '../support/network.js';

const waits = (responses) => responses.map(({ throttling }) => throttling.waitedMs);

describe('slow answers', () => {
  simulate('of 10 s make no call wait, at 5 a second under a limit of 10', async () => {
    const net = network(ietf(10, 1000), { service: () => 10_000 });
    const api = net.client();
    const responses = await Promise.all(await stream(600, 200, () => api.get('/items')));
    // The first few wait to see whether the first of all is refused.
    expect(Math.max(...waits(responses))).toBeLessThanOrEqual(500);
    expect(Math.max(...waits(responses.slice(10)))).toBeLessThanOrEqual(1);
    expect(net.refusals()).toBe(0);
  });

  simulate('that never come, for 1 call in 100, hold up no other', async () => {
    const api = network(ietf(10, 1000), { fault: (n) => n % 100 === 99 && 'hang' }).client();
    const responses = [];
    await stream(3000, 200, () => api.get('/items').then((response) => responses.push(response)));
    expect([responses.length, Math.max(...waits(responses))]).toEqual([2970, 0]);
  });

  simulate('of 4 to 8 s at a cold start draw few refusals, and no stall', async () => {
    const net = network(ietf(50, 60_000), { service: () => 4000 + Math.random() * 4000 });
    const api = net.client();
    const { errors, seconds } = await job(200, Infinity, () => api.get('/items'));
    expect(errors).toEqual([]);
    expect(net.refusals()).toBeLessThanOrEqual(6);
    expect(seconds).toBeLessThan(195);
  });

  simulate('of 12 s from a sliding log that others have filled draw few refusals', async () => {
    const log = slidingWindow(100, 900_000);
    for (let n = 100; n > 0; n--) log(Date.now() - n * 9000 + 4000);
    const net = network(ietf(100, 900_000, log), { service: () => 12_000 });
    const api = net.client();
    const { errors, seconds } = await job(300, Infinity, () => api.get('/items'));
    expect(errors).toEqual([]);
    expect(seconds).toBeLessThan(2700 * 1.1);
    expect(net.refusals()).toBeLessThan(15);
  });
});

describe('a header that only looks like a limit', () => {
  test.each([
    ['0/0/0', trio(0, 0, 0)],
    ['-1/0/0', trio(-1, 0, 0)],
    ['a full storage quota', { 'x-storage-quota-limit': 5000, 'x-storage-quota-used': 5000 }],
    ['a nearly full one', { 'x-storage-quota-limit': 5000, 'x-storage-quota-used': 4997 }],
  ])('such as %s on every 200, hardly slows 1,000 calls', (_, headers) =>
    onFakeTime(async () => {
      const api = network(() => ok(headers)).client();
      expect((await job(1000, Infinity, () => api.get('/items'))).seconds).toBeLessThan(4);
    }),
  );

  simulate('such as a limit of 0 on one 403, shuts nothing', async () => {
    let calls = 0;
    const api = network(() => (calls++ ? ok() : { ...ok(trio(0, 0)), status: 403 })).client();
    const { errors, seconds } = await job(100, Infinity, () => api.get('/items'));
    expect(errors.length).toBe(1);
    expect(seconds).toBeLessThan(1);
  });
});

describe('calls that the server did not count', () => {
  test.each(['ECONNREFUSED', 'ETIMEDOUT'])(
    'since 99 of 100 an hour ended in %s, do not hold the next',
    (code) =>
      onFakeTime(async () => {
        const limited = ietf(100, 3_600_000);
        let calls = 0;
        const api = network(
          (call, now) => (calls++ && calls <= 100 && code === 'ETIMEDOUT' ? ok() : limited(call, now)),
          { fault: (n) => n > 0 && n < 100 && code },
        ).client();
        await job(100, 1, () => api.get('/items'));
        expect((await api.get('/items')).throttling.waitedMs).toBeLessThan(6000);
      }),
  );

  simulate('such as 19 in 20 that are 304s, take seconds at 60 an hour', async () => {
    const limiter = fixedWindow(60, 3_600_000);
    let calls = 0;
    const net = network((_, now) => {
      const counted = calls++ % 20 === 0;
      const { remaining, resetMs } = limiter(now, Number(counted));
      return { ...ok(trio(60, remaining, Math.ceil(resetMs / 1000))), status: counted ? 200 : 304 };
    });
    const api = net.client();
    expect(
      (await job(800, Infinity, () => api.get('/items', { validateStatus: null }))).seconds,
    ).toBeLessThan(20);
  });

  simulate('yet, since its count lags 200 ms, draw few refusals', async () => {
    const limiter = fixedWindow(100, 5000);
    const seen = [];
    const net = network((_, now) => {
      const { allowed, remaining, resetMs } = limiter(now);
      if (allowed) seen.push(now);
      const unseen = seen.filter((at) => at > now - 200).length;
      const headers = trio(100, Math.min(100, remaining + unseen), Math.ceil(resetMs / 1000));
      return allowed ? ok(headers) : refuse(headers);
    });
    const api = net.client();
    const { errors, seconds } = await job(500, Infinity, () => api.get('/items'));
    expect(errors).toEqual([]);
    expect(seconds).toBeLessThan(30);
    expect(net.refusals()).toBeLessThan(15);
  });
});

describe('what is known of a vendor', () => {
  simulate("gives each of OpenAI's models its own budget", async () => {
    const models = { small: openai(100, 1000, 60_000), large: openai(100, 100_000, 60_000) };
    const net = network((call, now) => models[call.body.model](call, now));
    const api = net.client();
    const ask = (model, tokens) =>
      api.post('/v1/chat/completions', { model, tokens }, { quotaCost: { tokens } });
    const calls = await Promise.allSettled([
      ask('small', 900),
      ask('large', 5000),
      ask('small', 5000),
      ask('large', 5000),
    ]);
    expect(calls.map(({ value, reason }) => value?.status ?? reason.reason)).toEqual([
      200,
      200,
      'cost-over-limit',
      200,
    ]);
    expect(performance.now()).toBeLessThan(1000);
    expect(net.refusals()).toBe(0);
  });

  simulate("gives each of Discord's channels its own", async () => {
    const net = network(discord(5, 5000));
    const api = net.client();
    const { seconds } = await job(2000, Infinity, (n) =>
      api.post(`/api/v10/channels/${1000 + (n % 100)}/messages`),
    );
    expect(seconds).toBeLessThan(15 * 1.15);
    expect(net.refusals()).toBe(0);
  });

  simulate("learns what GitHub's GraphQL queries cost", async () => {
    const points = fixedWindow(5000, 3_600_000);
    const net = network((_, now) => {
      const { allowed, remaining, resetMs } = points(now, 50);
      const headers = {
        ...trio(5000, remaining, Math.ceil((now + resetMs) / 1000)),
        'x-ratelimit-resource': 'graphql',
      };
      return allowed ? ok(headers) : refuse(headers, '', 403);
    });
    const api = net.client();
    const { errors, seconds } = await job(300, Infinity, () => api.post('/graphql'));
    expect(errors).toEqual([]);
    expect(net.refusals()).toBe(0);
    expect(seconds).toBeLessThan(7300);
  });

  simulate("keeps GitHub's searches going while its core budget is empty", async () => {
    const api = network(github({ core: 1, search: 30 }, 3_600_000)).client();
    await api.get('/repos/a/b');
    expect((await api.get('/search/code')).throttling.waitedMs).toBe(0);
  });

  test('resumes Strava on the quarter hour', () =>
    onFakeTime(
      async () => {
        const limiter = fixedWindow(100, 900_000, true);
        limiter(Date.now(), 99);
        const net = network((_, now) => {
          const { allowed, remaining } = limiter(now);
          return (allowed ? ok : refuse)({
            'x-ratelimit-limit': '100,1000',
            'x-ratelimit-usage': `${100 - remaining},300`,
          });
        });
        const api = net.client();
        const { seconds } = await job(50, Infinity, () => api.get('/activities'));
        expect(seconds).toBeGreaterThan(20);
        expect(seconds).toBeLessThan(23);
        expect(net.refusals()).toBe(0);
      },
      { epoch: 1.8e12 - 20_000 },
    ));

  test.each([
    [
      'HubSpot',
      (left) => ({ 'x-hubspot-ratelimit-daily': 1000, 'x-hubspot-ratelimit-daily-remaining': left }),
      429,
    ],
    ['Salesforce', (left) => ({ 'sforce-limit-info': `api-usage=${1000 - left}/1000` }), 403],
  ])("resumes soon after %s's day does", (_, headers, status) =>
    onFakeTime(async () => {
      let left = 2;
      setTimeout(() => (left = 1000), 7_200_000);
      const net = network(() =>
        left ? ok(headers(--left)) : refuse(headers(0), [{ errorCode: 'REQUEST_LIMIT_EXCEEDED' }], status),
      );
      const api = net.client();
      const { errors, seconds } = await job(50, Infinity, () => api.get('/contacts'));
      expect(errors).toEqual([]);
      expect(seconds).toBeLessThan(7200 + 310);
      expect(net.refusals()).toBeLessThan(50);
    }),
  );
});

describe('a budget that is only assumed for a route', () => {
  simulate('is tested within seconds, and then at growing intervals', async () => {
    const limited = ietf(1, 3_600_000);
    const net = network((call, now) => (call.path === '/free' ? ok() : limited(call, now)));
    const api = net.client();
    await api.get('/items');
    expect((await api.get('/free')).throttling.waitedMs).toBeLessThan(5000);
    await api.get('/other');
    expect(net.refusals()).toBe(1);
  });
});

describe('the clock', () => {
  test.each([
    ['no store', () => undefined],
    ['a store', () => new MemoryStore()],
  ])("ends an hour's pause when the machine has slept for two days, with %s", (_, store) =>
    onFakeTime(async ({ stepClock }) => {
      let calls = 0;
      const api = network(() => (calls++ ? ok() : refuse({ 'retry-after': 3600 }))).client({
        store: store(),
      });
      setTimeout(() => stepClock(2 * 86_400_000), 60_000);
      expect((await job(2, Infinity, () => api.get('/items'))).seconds).toBeLessThan(80);
    }),
  );

  simulate('of a store, set back an hour, leaves a wait of a second as it is', async ({ stepClock }) => {
    const records = new Map();
    const store = {
      update: (key, change, _, write = change(records.get(key), Date.now())) =>
        void (write && records.set(key, write)),
    };
    const api = network(ietf(1, 1000)).client({ store, limits: [{ max: 1, perMs: 1000 }] });
    await api.get('/items');
    stepClock(-3_600_000);
    expect((await job(1, 1, () => api.get('/items'))).seconds).toBeLessThan(1.5);
  });
});

describe('hooks', () => {
  test.each([undefined, 1])(
    'may fetch a token through the same instance, with maxConcurrent %s',
    (maxConcurrent) =>
      onFakeTime(async () => {
        for (const cached of [true, false]) {
          let token;
          const api = network(ietf(1000, 60_000)).client({
            maxConcurrent,
            beforeSend: ({ url }) =>
              url === '/token' || (token = (cached && token) || sleep(1).then(() => api.post('/token'))),
          });
          const { errors, seconds } = await job(50, Infinity, () => api.get('/items'));
          expect(errors).toEqual([]);
          expect(seconds).toBeLessThan(cached ? 4 : 20);
          expect(api.limiter.getState().inFlight).toBe(0);
        }
      }),
  );

  simulate('that are async say what they resolve to', async () => {
    let calls = 0;
    const net = network(() => ok({}, { busy: ++calls === 3 }));
    const api = net.client({ isRateLimited: async ({ data }) => data.busy });
    const { seconds } = await job(20, 1, () => api.get('/items'));
    expect(net.log.length).toBe(21);
    expect(seconds).toBeLessThan(2);
  });
});

simulate('a declared limit holds though a new connection takes 350 ms', async () => {
  let open = 0;
  const leg = (call) => (call && call.beside >= open ? (setTimeout(() => open++, 350), 355) : 5);
  const net = network(silent(slidingWindow(5, 1000)), { leg });
  const api = net.client({ limits: [{ max: 5, perMs: 1000 }] });
  await job(20, Infinity, () => api.get('/items'));
  expect(net.refusals()).toBe(0);
});

simulate('what others have spent after an idle hour does not lengthen the window', async () => {
  const count = fixedWindow(20, 10_000);
  const api = network((_, now) => {
    const { allowed, remaining } = count(now);
    return (allowed ? ok : refuse)(trio(20, remaining));
  }).client();
  const times = [];
  for (let round = 0; round < 6; round++, await sleep(3_600_000)) {
    if (round) count(Date.now(), 14);
    times.push((await job(round ? 26 : 40, Infinity, () => api.get('/items'))).seconds);
  }
  expect(Math.max(...times)).toBeLessThan(20);
});
