import axios from 'axios';
import { Cluster, Redis } from 'ioredis';
import { readFileSync } from 'node:fs';
import { inspect } from 'node:util';
import { createClient, createCluster, RESP_TYPES } from 'redis';
import { freePort, startRedis } from '../../examples/servers/redis.js';
import { drive } from '../../examples/servers/drive.js';
import { attachRateLimit } from '../../src/index.js';
import { storeContract } from '../../src/stores/contract.js';
import { RedisStore } from '../../src/stores/redis.js';
import { contend } from '../support/contention.js';
import { expectFixture } from '../support/fixtures.js';
import { harness, ietf } from '../support/harness.js';
import { describeRedis, relay } from '../support/redis.js';
import { eventually } from '../support/servers.js';
import { slidingHour } from '../support/strategies.js';

const cleanups = [];
afterEach(async () => {
  for (const cleanup of cleanups.splice(0).reverse()) await cleanup();
});

function kept(client) {
  cleanups.push(() => (client.destroy ?? client.disconnect).call(client));
  return client.on('error', () => {});
}
async function started(...flags) {
  const redis = await startRedis(...flags);
  cleanups.push(redis.stop);
  return redis;
}
const CLIENTS = {
  ioredis: (url) => kept(new Redis(url, { retryStrategy: () => 10 })),
  'node-redis': (url) => kept(createClient({ url, socket: { reconnectStrategy: 10 } })).connect(),
  'node-redis giving buffers': async (url) =>
    (await CLIENTS['node-redis'](url)).withTypeMapping({ [RESP_TYPES.BLOB_STRING]: Buffer }),
};

const quotaLimits = {
  q: { strategy: 'daily', maxCount: 50 },
  forever: { strategy: 'lifetime', maxCount: 50 },
  custom: { strategy: 'sliding-hour', maxCount: 50 },
};
const limiterOn = (client, options = {}) =>
  harness(
    { store: new RedisStore(client), quotaLimits, quotaStrategies: [slidingHour], onError() {}, ...options },
    () => [ietf(99, 60)],
  );

describe.each(Object.keys(CLIENTS))('with %s', (name) => {
  const connect = CLIENTS[name];

  describeRedis('RedisStore', () => {
    test.each(storeContract)('$name', async ({ run }) => {
      const { url } = await started();
      await run(async () => new RedisStore(await connect(url)));
    });

    test('recovers from SCRIPT FLUSH and from a restart that lost everything, count included', async () => {
      const redis = await started();
      const { limiter } = limiterOn(await connect(redis.url));
      await limiter.consumeQuota('forever', 7);
      await CLIENTS.ioredis(redis.url).script('FLUSH');
      expect(await limiter.consumeQuota('forever')).toMatchObject({ used: 8 });
      await redis.kill();
      await redis.start();
      await eventually(() => limiter.getQuota('forever'));
      expect(await limiter.consumeQuota('forever')).toMatchObject({ used: 9 });
    });

    test.each([
      ['down', (redis) => redis.kill(), (redis) => redis.start()],
      ['frozen', (redis) => redis.signal('SIGSTOP'), (redis) => redis.signal('SIGCONT')],
    ])('when Redis is %s, quota calls get a StoreError and others go on', async (_, cut, mend) => {
      const redis = await started('--requirepass', 'hunter2');
      const onError = jest.fn();
      const { api, sent } = limiterOn(await connect(redis.url.replace('//', '//:hunter2@')), {
        storeTimeoutMs: 300,
        onError,
      });
      await api.get('/a', { quotaKey: 'q' });
      await cut(redis);

      const error = await api.get('/a', { quotaKey: 'q' }).catch((error) => error);
      expect(error.code).toBe('ERR_QUOTA_STORE');
      expect(inspect(error, { depth: 10 }) + JSON.stringify(error)).not.toContain('hunter2');
      await api.get('/a');
      expect([sent.length, onError.mock.calls[0][0].code]).toEqual([2, 'ERR_QUOTA_STORE']);

      await mend(redis);
      await eventually(() => api.get('/a', { quotaKey: 'q' }));
    });
  });
});

describeRedis('what is in Redis', () => {
  let redis, client;
  beforeEach(async () => {
    redis = await started();
    client = CLIENTS.ioredis(redis.url);
  });

  test('every key expires, except lifetime counts', async () => {
    const { api } = limiterOn(client, { limits: [{ max: 100, perMs: 1000 }] });
    for (const quotaKey of ['q', 'q', 'forever', 'custom']) await api.get('/a', { quotaKey });
    const keys = (await client.keys('*')).sort();
    expect(await Promise.all(keys.map(async (key) => [key, (await client.pttl(key)) > 0]))).toEqual([
      ['axios-quota:limits:api.test', true],
      ['axios-quota:pace:api.test', true],
      ['axios-quota:quota:custom', true],
      ['axios-quota:quota:forever', false],
      ['axios-quota:quota:q', true],
    ]);
  });

  test.each([
    ['another type', (key) => client.set(key, '5')],
    ['a missing field', (key) => client.hdel(key, 'counts')],
    ['counts that are no numbers', (key) => client.hset(key, 'counts', 'many')],
    ['a negative count', (key) => client.hset(key, 'counts', '[-9]')],
    ['a newer format', (key) => client.hset(key, 'text', '{"version":2}')],
  ])('a record with %s fails the call, and is never reset', async (_, damage) => {
    const brief = { storeTimeoutMs: 300 };
    const { limiter } = limiterOn(client, brief);
    for (const quotaKey of ['q', 'custom']) {
      await limiter.consumeQuota(quotaKey);
      await damage(`axios-quota:quota:${quotaKey}`);
      for (const each of [limiter, limiter, limiterOn(client, brief).limiter])
        await expect(each.consumeQuota(quotaKey)).rejects.toMatchObject({ code: 'ERR_QUOTA_STORE' });
    }
  });

  test.each(['forever', 'custom'])(
    'a charge to "%s" that is sent again after a reconnect never hands out more than the limit',
    async (quotaKey) => {
      const link = Object.assign(await relay(redis.port), { dropEvery: 4 });
      cleanups.push(link.close);
      const limiters = [1, 2].map(() => limiterOn(CLIENTS.ioredis(`redis://127.0.0.1:${link.port}`)).limiter);
      let granted = 0;
      await Promise.all(
        limiters.map((limiter) =>
          drive(60, 1, () => limiter.consumeQuota(quotaKey).then(() => granted++, Boolean)),
        ),
      );
      expect(link.dropped).toBeGreaterThan(5);
      expect(granted).toBeLessThanOrEqual(50);
      expect(granted).toBeGreaterThanOrEqual(50 - link.dropped);
    },
  );

  test('after a restart that lost everything, the highest count that a live worker saw stands', async () => {
    const [low, high] = [1, 2].map(() => limiterOn(client).limiter);
    await low.consumeQuota('q');
    await high.consumeQuota('q', 49);
    await client.flushall();
    expect(await low.consumeQuota('q')).toMatchObject({ used: 2 });
    for (const limiter of [high, low])
      await expect(limiter.consumeQuota('q')).rejects.toMatchObject({ used: 51 });
  });

  test.each([1, 2])('opens format %d', async (format) => {
    for (const [key, fields] of Object.entries(
      JSON.parse(readFileSync(`__tests__/fixtures/format-${format}.redis.json`, 'utf8')),
    ))
      await client.hset(key, fields);
    await expectFixture(new RedisStore(client));
  });
});

describeRedis('32 limiters that contend, 20 ms from Redis', () => {
  test('keep to a declared rate and cap, and do not take the store for dead', async () => {
    const client = CLIENTS.ioredis((await started()).url);
    const spec = { limiters: 32, roundTripMs: 20, max: 20, cap: 5, seconds: 5 };
    const found = await contend(spec, client, { attachRateLimit, axios, RedisStore });
    expect(found.errors).toEqual([]);
    // On a busy machine, a call may leave later than the margin that is allowed for.
    expect(found.mostInSecond).toBeLessThanOrEqual(20 + 2);
    expect(found.mostAtOnce).toBeLessThanOrEqual(5);
    expect(found.served).toBeGreaterThan(1);
  });
});

describeRedis('a three-node Cluster', () => {
  test('keeps the contract and charges lists all or nothing, through both clients', async () => {
    const nodes = [];
    for (let n = 0; n < 3; n++) {
      const bus = await freePort();
      const { port, url } = await started('--cluster-enabled', 'yes', '--cluster-port', `${bus}`);
      const admin = CLIENTS.ioredis(url);
      await admin.cluster('ADDSLOTSRANGE', n * 5462, Math.min(16_383, n * 5462 + 5461));
      await nodes[0]?.admin.cluster('MEET', '127.0.0.1', port, bus);
      nodes.push({ url, admin });
    }
    for (const { admin } of nodes)
      await eventually(async () => (await admin.cluster('INFO')).includes('cluster_state:ok'));

    const clients = [
      kept(new Cluster([nodes[0].url])),
      kept(createCluster({ rootNodes: [{ url: nodes[0].url }] })),
    ];
    await clients[1].connect();
    const limiters = clients.map(
      (client) =>
        limiterOn(client, { quotaLimits: (key) => ({ strategy: 'daily', maxCount: key === 'all' ? 50 : 8 }) })
          .limiter,
    );
    const tenants = [...'abcdefgh'];
    let granted = 0;
    await drive(200, 20, (n) =>
      limiters[n % 2].consumeQuota(['all', tenants[n % 7]]).then(() => granted++, Boolean),
    );
    const [all, ...each] = await Promise.all(
      ['all', ...tenants].map(async (key) => (await limiters[0].getQuota(key)).used),
    );
    expect(granted).toBe(50);
    expect(all).toBe(50);
    expect(each.reduce((a, b) => a + b)).toBe(50);
    expect(Math.max(...each)).toBeLessThanOrEqual(8);

    let turn = 0;
    for (const { run } of storeContract) await run(() => new RedisStore(clients[turn++ % 2]));
    expect(
      (await Promise.all(nodes.map(({ admin }) => admin.dbsize()))).filter(Boolean).length,
    ).toBeGreaterThan(1);
  });
});
