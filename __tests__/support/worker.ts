// One process of a fleet. It reports "ready", waits for the word, makes its calls, and reports how they ended.
import axios from 'axios';
import { Redis } from 'ioredis';
import Database from 'libsql';
import { once } from 'node:events';
import { drive } from '../../examples/servers/drive.js';
import { attachRateLimit } from '../../src/index.js';
import { RedisStore } from '../../src/stores/redis.js';
import { SqliteStore } from '../../src/stores/sqlite.js';
import { slidingHour } from './strategies.js';

const {
  redis,
  prefix,
  sqlite,
  url,
  calls,
  concurrency = Infinity,
  options,
  config,
  skewMs = 0,
  trueCosts,
} = JSON.parse(process.argv[2]);
const realNow = Date.now;
Date.now = () => realNow() + skewMs;

const client = redis ? new Redis(redis) : new Database(sqlite);
const store = redis ? new RedisStore(client, { prefix }) : new SqliteStore(client);
const api = axios.create({ baseURL: url });
attachRateLimit(api, {
  store,
  quotaStrategies: [slidingHour],
  actualCost: trueCosts && (({ data }) => data),
  ...options,
});

process.send('ready');
await once(process, 'message');
const ends = {};
await drive(calls, concurrency, async () => {
  const end = await api.get('', config).then(
    () => 'ok',
    (error) => error.response?.status ?? error.code,
  );
  ends[end] = (ends[end] ?? 0) + 1;
});
process.send(ends, () => process.exit());
