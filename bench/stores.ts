// Several processes on one hot key. Usage: npm run stores -- [part of a table's title]
import { fork } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { serveExpress } from '../examples/servers/frameworks.js';
import { serveNginx } from '../examples/servers/programs.js';
import { startRedis } from '../examples/servers/redis.js';
import { ROUND_TRIP_MS } from './support/race.js';
import { count, median, table, times } from './support/report.js';

const ROUND_MS = 1000;
const [only = ''] = process.argv.slice(2);
const redis = await startRedis();
const relay = fork('support/latency.ts', [`${redis.port}`]);
const [slowPort] = await once(relay, 'message');
const workers = Array.from({ length: 16 }, () => fork('support/store-worker.ts'));
await Promise.all(workers.map((worker) => once(worker, 'message')));
const dir = mkdtempSync(join(tmpdir(), 'axios-quota-'));
const file = join(dir, 'bench.db');

function run(task, processes = 4, startAt = Date.now() + 100): Promise<number[]> {
  const id = randomUUID();
  return Promise.all(
    workers
      .slice(0, processes)
      .map(async (worker) => (worker.send({ ...task, id, startAt }), (await once(worker, 'message'))[0])),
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
    if (!title.includes(only)) continue;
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

  /** A server, the processes, the calls of each and how many at a time, and the shortest time. */
  const express = () => serveExpress({ limit: 60, windowMs: 2000 });
  const nginx = () => serveNginx(50, 49);
  const JOBS = [
    ['express-rate-limit, 60 in 2 s', express, 4, 75, 75, 4 * 2000],
    ['express-rate-limit, 60 in 2 s', express, 16, 30, 1, 7 * 2000 + 3 * ROUND_TRIP_MS],
    ['nginx, 50 a second', nginx, 1, 800, 32, 15_000],
    ['nginx, 50 a second', nginx, 4, 200, 8, 15_000],
  ] as const;
  const rows = [];
  for (const [name, start, processes, calls, callers, shortestMs] of 'Real servers'.includes(only)
    ? JOBS
    : []) {
    const row = { server: name, processes, 'callers a process': callers };
    for (const [store, place] of Object.entries(PLACES)) {
      const server = await start();
      const startAt = Date.now() + 200;
      await run({ ...place, subject: 'paced', url: server.url, calls, callers }, processes, startAt);
      row[store] = `${server.refusals}, ${times((Date.now() - startAt) / (shortestMs + ROUND_TRIP_MS))}`;
      await server.close();
    }
    rows.push(row);
  }
  if (rows.length) table('Real servers: refusals, and time over the shortest possible', rows);
} finally {
  for (const child of [...workers, relay]) child.disconnect();
  await redis.stop();
  rmSync(dir, { recursive: true });
}
