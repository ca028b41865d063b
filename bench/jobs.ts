// The jobs that people really run, scaled down to seconds, against servers that behave as their vendors document.
import { github, laravel, openai, shopify, wechat } from '../examples/servers/apis.js';
import { drive } from '../examples/servers/drive.js';
import { serveExpress } from '../examples/servers/frameworks.js';
import { serve } from '../examples/servers/serve.js';
import { OURS } from './support/clients.js';
import { serveNest } from './support/nest.js';
import { cells, race, ROUND_TRIP_MS, type Race } from './support/race.js';
import { table } from './support/report.js';

const costs = Array.from({ length: 600 }, () => Math.round(100 + Math.random() ** 3 * 2000));
const totalTokens = costs.reduce((a, b) => a + b);
const llm = (stated: boolean): Race & { shortestMs: number } => ({
  start: () => serve(openai(200, 60_000, 2000)),
  limits: [{ max: Math.floor(60_000 / (totalTokens / costs.length)), perMs: 2000 }],
  job: (client, api = client()) =>
    drive(costs.length, 100, (n) =>
      api.post(
        '/v1/chat/completions',
        { tokens: costs[n] },
        { quotaCost: stated ? { tokens: costs[n] } : undefined },
      ),
    ),
  shortestMs: (totalTokens / 60_000 - 1) * 2000,
});

const items =
  (calls: number, workers = Infinity) =>
  (client, api = client()) =>
    drive(calls, workers, () => api.get('/items'));
const rivals = (workers: number) => ({
  start: () => serveExpress({ limit: 45, windowMs: 3000 }),
  limits: [{ max: 45, perMs: 3000 }],
  job: (client) => Promise.all([1, 2, 3].map(() => items(75, workers)(client))),
  shortestMs: 4 * 3000,
});

const JOBS: Record<string, Race & { shortestMs: number }> = {
  'GitHub crawl, three tokens †': {
    start: () => serve(github({ core: 30, search: 6 }, 3000)),
    limits: [{ max: 3 * 36, perMs: 3000 }],
    // For each token, four windows' worth of both buckets.
    job: (client, api = client()) =>
      drive(432, Infinity, (n) => {
        const turn = Math.floor(n / 3) % 6;
        const path = turn
          ? turn % 2
            ? `/repos/owner/repo-${n}`
            : `/users/user-${n}`
          : '/search/issues?q=bug';
        return api.get(path, { headers: { Authorization: `Bearer token-${n % 3}` } });
      }),
    shortestMs: 3 * 3000,
  },
  'LLM batch, costs stated': llm(true),
  'LLM batch, costs estimated': llm(false),
  'no headers, limit declared': {
    start: () => serve(wechat(30, 2000)),
    limits: [{ max: 30, perMs: 2000 }],
    options: { limits: [{ max: 30, perMs: 2000 }], maxConcurrent: 15 },
    job: items(150),
    shortestMs: 4 * 2000,
  },
  '@nestjs/throttler, two limits': {
    start: () =>
      serveNest([
        { name: 'short', limit: 30, ttl: 2000 },
        { name: 'long', limit: 1000, ttl: 60_000 },
      ]),
    limits: [{ max: 30, perMs: 2000 }],
    job: items(150),
    shortestMs: 4 * 2000,
  },
  'Laravel, no reset, five windows': {
    start: () => serve(laravel(30, 3000)),
    limits: [{ max: 30, perMs: 3000 }],
    job: items(150),
    shortestMs: 4 * 3000,
  },
  'Shopify, no reset': {
    start: () => serve(shopify(80)),
    limits: [{ max: 4, perMs: 1000 }],
    job: items(120),
    shortestMs: 10_000,
  },
  'three clients, no store, at once': rivals(Infinity),
  'three clients, no store, 10 workers each': rivals(10),
};

const rows = [];
for (const [job, { shortestMs, ...rest }] of Object.entries(JOBS)) {
  if (!job.includes(process.argv[2] ?? '')) continue;
  const results = await race(rest, [OURS, 'axios-retry alone', 'axios-rate-limit', 'Bottleneck reservoir']);
  rows.push({ job, ...cells(results, shortestMs + ROUND_TRIP_MS) });
}
table('Refusals, and time over the shortest possible', rows);
process.exit();
