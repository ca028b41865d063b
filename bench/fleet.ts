// Limiters that contend for one declared limit, some way from a real Redis.
import { Redis } from 'ioredis';
import { contend } from '../__tests__/support/contention.js';
import { startRedis } from '../examples/servers/redis.js';
import { count, table } from './support/report.js';
import { attachRateLimit, axios, RedisStore } from './support/subject.js';

const redis = await startRedis();
const rows = [];
const all = [
  [4, 20, 20],
  [32, 2, 20],
  [32, 20, 20],
  [32, 40, 20],
  [64, 10, 50],
];
for (const [limiters, roundTripMs, max] of process.argv[2] ? JSON.parse(process.argv[2]) : all) {
  const client = new Redis(redis.port);
  await client.flushall();
  const spec = { limiters, roundTripMs, max, cap: 5, seconds: 10 };
  const found = await contend(spec, client, { attachRateLimit, axios, RedisStore });
  rows.push({
    limiters,
    'round trip': `${roundTripMs} ms`,
    declared: `${max} a second, 5 at once`,
    'a second': found.perSecond.toFixed(1),
    'most in a second': found.mostInSecond,
    'most at once': found.mostAtOnce,
    'limiters served': found.served,
    'commands a call': count(found.commandsPerCall),
    'store errors': found.errors.length,
  });
  client.disconnect();
}
table('A fleet under a declared limit', rows);
await redis.stop();
