// Four processes on one hot key.
import { fork } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { serveExpress } from '../examples/servers/frameworks.js';
import { startRedis } from '../examples/servers/redis.js';
import Database from '../node_modules/libsql/index.js';
import { ROUND_TRIP_MS } from './support/race.js';
import { count, median, table, times } from './support/report.js';

const ROUND_MS = 1500;
const redis = await startRedis();
const relay = fork('support/latency.ts', [`${redis.port}`]);
const [slowPort] = await once(relay, 'message');
const workers = [1, 2, 3, 4].map(() => fork('support/store-worker.ts'));
await Promise.all(workers.map((worker) => once(worker, 'message')));
const dir = mkdtempSync(join(tmpdir(), 'axios-quota-'));
const file = join(dir, 'bench.db');
new Database(file).exec('PRAGMA journal_mode = WAL');

function run(task, startAt = Date.now() + 200): Promise<number[]> {
  const id = randomUUID();
  return Promise.all(
    workers.map(
      async (worker) => (worker.send({ ...task, id, startAt }), (await once(worker, 'message'))[0]),
    ),
  );
}

/** Calls a second for each subject: the median of three rounds, taken in turns after one to warm up. */
async function rates(subjects: string[], task) {
  const rounds = [];
  for (let n = 0; n < 4; n++)
    for (const subject of subjects)
      rounds.push({ n, subject, counts: await run({ ...task, subject, ms: ROUND_MS }) });
  return subjects.map((name) => {
    const counts = rounds.filter(({ n, subject }) => n && subject === name).map(({ counts }) => counts);
    return {
      rate: median(counts.map((each) => (each.reduce((a, b) => a + b) * 1000) / ROUND_MS)),
      fairness: median(counts.map((each) => Math.min(...each) / Math.max(...each))),
    };
  });
}

const PLACES = {
  'Redis on loopback': { port: redis.port },
  'Redis, 1 ms added': { port: slowPort },
  'SQLite (WAL)': { file },
};
try {
  for (const [title, subject, peer] of [
    ['Quota decisions a second', 'consumeQuota', 'rate-limiter-flexible'],
    ['Paced requests a second', 'paced', 'Bottleneck'],
  ]) {
    const rows = [];
    for (const [store, place] of Object.entries(PLACES)) {
      for (const callers of [1, 64]) {
        const [ours, theirs] = await rates('file' in place ? [subject] : [subject, peer], {
          ...place,
          callers,
        });
        const versus = theirs && { [peer]: count(theirs.rate), ratio: times(ours.rate / theirs.rate) };
        rows.push({
          store,
          'callers a process': callers,
          'axios-quota': count(ours.rate),
          ...versus,
          'slowest process / fastest': ours.fairness.toFixed(2),
        });
      }
    }
    table(title, rows);
  }

  const rows = [];
  for (const [store, place] of Object.entries(PLACES)) {
    const server = await serveExpress({ limit: 60, windowMs: 2000 });
    const startAt = Date.now() + 200;
    await run({ ...place, subject: 'paced', url: server.url, calls: 75, callers: 75 }, startAt);
    rows.push({
      store,
      '429s': server.refusals,
      'time over the shortest': times((Date.now() - startAt) / (4 * 2000 + ROUND_TRIP_MS)),
    });
    await server.close();
  }
  table('Four processes, 300 calls, express-rate-limit at 60 in 2 s', rows);
} finally {
  for (const child of [...workers, relay]) child.disconnect();
  await redis.stop();
  rmSync(dir, { recursive: true });
}
