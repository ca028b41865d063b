// Five windows' worth of calls against real servers. Usage: npm run pacing -- [limit] [windowMs]
import { writeFileSync } from 'node:fs';
import { drive } from '../examples/servers/drive.js';
import { SCENARIOS } from '../examples/servers/scenarios.js';
import { chart } from './support/chart.js';
import { cells, race, ROUND_TRIP_MS } from './support/race.js';
import { table } from './support/report.js';

const [limit = 45, windowMs = 3000] = process.argv.slice(2).map(Number);
const POOL = 15;
const rows = [];

for (const [name, { start, epoch, stacked }] of Object.entries(SCENARIOS)) {
  for (const workers of [Infinity, POOL]) {
    const results = await race({
      start: () => start(limit, windowMs),
      limits: (stacked ?? [[1, 1]]).map(([size, windows]) => ({
        max: size * limit,
        perMs: windows * windowMs,
      })),
      job: (client, api = client()) => drive(5 * limit, workers, (n) => api.get(`/items/${n}`)),
    });
    // The last window opens after four others, or six under the stacked limits, and then its calls take their time.
    const shortestMs = (stacked ? 6 : 4) * windowMs + Math.max(1, Math.ceil(limit / workers)) * ROUND_TRIP_MS;
    rows.push({
      server: name + (epoch ? ' †' : ''),
      sent: workers === POOL ? `by ${POOL} workers` : 'at once',
      ...cells(results, shortestMs),
    });

    if (name === 'express draft-8' && workers === Infinity && process.argv.length === 2) {
      writeFileSync(
        '../docs/pacing.svg',
        chart(
          `${5 * limit} calls at once to express-rate-limit, which allows ${limit} in ${windowMs / 1000} s`,
          results,
        ),
      );
    }
  }
}
table(`429s, and time over the shortest possible, at ${limit} in ${windowMs} ms`, rows);
process.exit();
