// Real gateways and frameworks, with no options and no retry plugin. Usage: npm run gateways -- [name]
// It needs Debian's nginx-light, haproxy, gunicorn, python3-djangorestframework and python3-flask-limiter.
import { drive } from '../examples/servers/drive.js';
import { serveDjango, serveFlask, serveHaproxy, serveNginx } from '../examples/servers/programs.js';
import { OURS } from './support/clients.js';
import { cells, race, ROUND_TRIP_MS } from './support/race.js';
import { table } from './support/report.js';

const [CALLS, PER_SECOND, POOL] = [900, 25, 30];
/** The window's length in seconds, and the server. Each allows a window's worth at once, and then 25 calls a second. */
const SERVERS = {
  nginx: [1, () => serveNginx(PER_SECOND, PER_SECOND - 1)],
  HAProxy: [2, () => serveHaproxy(2 * PER_SECOND, 2)],
  'Django REST framework': [3, () => serveDjango(3 * PER_SECOND, 3)],
  'Flask-Limiter': [2, () => serveFlask(2 * PER_SECOND, 2, 'fixed-window', false)],
  'Flask-Limiter with headers, fixed': [2, () => serveFlask(2 * PER_SECOND, 2, 'fixed-window', true)],
  'Flask-Limiter with headers, moving': [3, () => serveFlask(3 * PER_SECOND, 3, 'moving-window', true)],
} as const;

const rows = [];
for (const [server, [seconds, start]] of Object.entries(SERVERS)) {
  if (!server.includes(process.argv[2] ?? '')) continue;
  const shortestMs = (CALLS / PER_SECOND - seconds) * 1000 + ROUND_TRIP_MS;
  async function run(workers: number, names: string[]) {
    const job = (client, api = client()) => drive(CALLS, workers, (n) => api.get(`/items/${n}`));
    return cells(await race({ start, limits: [], job }, names), shortestMs);
  }
  // Each waiter of the AWS limiter polls, so it runs by a pool only.
  const paced = await Promise.all([run(Infinity, [OURS]), run(POOL, [OURS, 'AWS limiter'])]);
  for (const [index, sent] of ['at once', `by ${POOL} workers`].entries())
    rows.push({ server, sent, ...paced[index] });
}
table(`Refusals of ${CALLS} calls, and time over the shortest possible`, rows);
process.exit();
