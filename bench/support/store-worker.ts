// One process of the store benchmark. It does each task that it is sent, and replies with the count.
import Bottleneck from 'bottleneck';
import Redis from 'ioredis5';
import { RateLimiterRedis } from 'rate-limiter-flexible';
import { drive } from '../../examples/servers/drive.js';
import Database from '../../node_modules/libsql/index.js';
import { attachRateLimit, axios, RedisStore, SqliteStore } from './subject.js';

const MAX = 1e9;
const quotaLimits = { hot: { strategy: 'daily', maxCount: MAX } };
const limits = [{ max: MAX, perMs: 1000 }];
const stubbed = () =>
  axios.create({
    baseURL: 'https://api.example.com',
    adapter: async (config) => ({ status: 200, data: '', headers: {}, config }),
  });

const clients = new Map();
const redisAt = (port) => clients.get(port) ?? clients.set(port, new Redis(port, '127.0.0.1')).get(port);
const storeOf = ({ port, file, id }) =>
  file ? new SqliteStore(new Database(file)) : new RedisStore(redisAt(port), { prefix: id });

/** Each makes the function whose calls are counted. */
const SUBJECTS = {
  consumeQuota(task) {
    const limiter = attachRateLimit(stubbed(), { store: storeOf(task), quotaLimits });
    return () => limiter.consumeQuota('hot');
  },
  'rate-limiter-flexible'({ port, id }) {
    const limiter = new RateLimiterRedis({
      storeClient: redisAt(port),
      points: MAX,
      duration: 86_400,
      keyPrefix: id,
    });
    return () => limiter.consume('hot');
  },
  paced(task) {
    const api = task.url ? axios.create({ baseURL: task.url }) : stubbed();
    attachRateLimit(api, { store: storeOf(task), limits: task.url ? [] : limits });
    return () => api.get('/items');
  },
  Bottleneck({ port, id }) {
    const connection = new Bottleneck.IORedisConnection({ Redis, client: redisAt(port) });
    const api = stubbed();
    const limiter = new Bottleneck({
      id,
      connection,
      reservoir: MAX,
      reservoirRefreshAmount: MAX,
      reservoirRefreshInterval: 1000,
    });
    return () => limiter.schedule(() => api.get('/items'));
  },
};

process.on(
  'message',
  async (task: { subject: string; callers: number; startAt: number; ms?: number; calls?: number }) => {
    const call = SUBJECTS[task.subject](task);
    await new Promise((resolve) => setTimeout(resolve, task.startAt - Date.now()));
    if (task.calls) return drive(task.calls, task.callers, call).then(() => process.send(task.calls));

    let done = 0;
    const caller = async () => {
      for (await call(); Date.now() < task.startAt + task.ms; await call()) done++;
    };
    await Promise.all(Array.from({ length: task.callers }, caller));
    process.send(done);
  },
);
process.on('disconnect', () => process.exit()).send('ready');
