// A service with many tenants.
import Redis from 'ioredis5';
import { drive } from '../examples/servers/drive.js';
import { startRedis } from '../examples/servers/redis.js';
import Database from '../node_modules/libsql/index.js';
import { clock, count, median, table, times } from './support/report.js';
import { attachRateLimit, axios, RedisStore, SqliteStore } from './support/subject.js';

const redis = await startRedis();
const client = new Redis(redis.port, '127.0.0.1');
const STORES = {
  none: () => undefined,
  Redis: () => new RedisStore(client, { prefix: `${Math.random()}:` }),
  'SQLite (in memory)': () => new SqliteStore(new Database(':memory:')),
};
const heap = () => (gc(), gc(), process.memoryUsage().heapUsed);
const adapter = async (config) => ({ status: 200, data: '', headers: {}, config });
const quotaLimits = () => ({ strategy: 'monthly', maxCount: 1e9, timeZone: 'Europe/Paris' });

/** Each tenant makes a call. Then this times further ones, one at a time, by random tenants, under their own quota and the overall one. */
async function serve(tenants: number, store) {
  const before = heap();
  const api = axios.create({ baseURL: 'https://api.example.com', adapter });
  attachRateLimit(api, { store, quotaLimits });
  const call = (tenant: number) =>
    api.get('/items', { quotaKey: [`tenant ${tenant}`, 'all'], rateLimit: { group: `${tenant}` } });
  await drive(tenants, 200, call);
  const rounds = [];
  for (let n = 0; n < 7; n++)
    rounds.push(await clock(() => drive(500, 1, () => call(Math.floor(Math.random() * tenants)))));
  return { us: 2 * median(rounds), mb: (heap() - before) / 1e6, api };
}

const [rows, kept] = [[], []];
for (const [store, create] of Object.entries(STORES)) {
  const [few, many] = [await serve(1000, create()), await serve(100_000, create())];
  kept.push(few, many);
  rows.push({
    store,
    'among 1,000': `${count(few.us)} µs`,
    'among 100,000': `${count(many.us)} µs`,
    ratio: times(many.us / few.us),
    'heap left': `${many.mb.toFixed(1)} MB`,
  });
}
table("Cost of a tenant's call", rows);

const sent = [];
const api = axios.create({
  adapter: (config) => (sent.push(config.url), new Promise(setImmediate).then(() => adapter(config))),
});
attachRateLimit(api, { maxConcurrent: 1 });
const backlog = drive(10_000, Infinity, () => api.get('/many', { rateLimit: { group: 'many' } }));
while (sent.length < 100) await new Promise(setImmediate);
const before = sent.length;
await Promise.all([api.get('/one', { rateLimit: { group: 'one' } }), backlog]);
table("One group's call behind another's 10,000", [
  { 'calls sent ahead of it': sent.indexOf('/one') - before },
]);

client.disconnect();
await redis.stop();
