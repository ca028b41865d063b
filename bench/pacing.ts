// Some windows' worth of calls against real servers. Usage: npm run pacing -- [limit] [windowMs] [windows] [name]
import { writeFileSync } from 'node:fs';
import { drive } from '../examples/servers/drive.js';
import { SCENARIOS } from '../examples/servers/scenarios.js';
import { chart } from './support/chart.js';
import { CLIENTS } from './support/clients.js';
import { cells, race, ROUND_TRIP_MS } from './support/race.js';
import { table } from './support/report.js';

const [limit = 45, windowMs = 3000, windows = 5] = process.argv.slice(2, 5).map(Number);
const only = new RegExp(process.argv[5] ?? '');
const POOL = 15;
const rows = [];

for (const [name, { start, epoch, stacked }] of Object.entries(SCENARIOS)) {
  if (!only.test(name)) continue;
  for (const workers of [Infinity, POOL]) {
    // Each waiter of the AWS limiter polls, so it runs by a pool only.
    const names = Object.keys(CLIENTS).filter((name) => workers === POOL || name !== 'AWS limiter');
    const results = await race(
      {
        start: () => start(limit, windowMs),
        limits: (stacked ?? [[1, 1]]).map(([size, length]) => ({
          max: size * limit,
          perMs: length * windowMs,
        })),
        job: (client, api = client()) => drive(windows * limit, workers, (n) => api.get(`/items/${n}`)),
      },
      names,
    );
    // The last window opens after the others, of which the stacked limits waste one in three, and then its calls take their time.
    const before = windows - 1 + (stacked ? Math.floor((windows - 1) / 2) : 0);
    const shortestMs = before * windowMs + Math.max(1, Math.ceil(limit / workers)) * ROUND_TRIP_MS;
    rows.push({
      server: name + (epoch ? ' †' : ''),
      sent: workers === POOL ? `by ${POOL} workers` : 'at once',
      ...cells(results, shortestMs),
    });

    if (name === 'express draft-8' && workers === POOL && process.argv.length === 2) {
      writeFileSync(
        '../docs/pacing.svg',
        chart(
          `${windows * limit} calls by ${POOL} workers to express-rate-limit, which allows ${limit} in ${windowMs / 1000} s`,
          results,
        ),
      );
    }
  }
}
table(
  `429s, and time over the shortest possible, for ${windows} windows of ${limit} in ${windowMs} ms`,
  rows,
);
process.exit();
