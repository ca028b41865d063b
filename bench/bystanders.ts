// The bystander matrix, on fake time. Usage: npm run bystanders -- [seed] [rounds]
import { draw, PARTS } from '../__tests__/support/bystanders/cases.js';
import { run, untroubled } from '../__tests__/support/bystanders/run.js';
import axiosRetry from '../node_modules/axios-retry/dist/esm/index.js';
import { count, ignoreStuck, median, table } from './support/report.js';
import { attachRateLimit } from './support/subject.js';

const [seed = 2027, rounds = 1] = process.argv.slice(2).map(Number);

const CLIENTS = {
  'axios-quota': attachRateLimit,
  'bare axios': () => {},
  'axios-retry': (api) =>
    axiosRetry(api, {
      retryCondition: ({ response }) => response?.status === 429,
      retryDelay: axiosRetry.exponentialDelay,
    }),
};

/** The median run's figure, and the worst run's. */
const spread = (values: number[]) =>
  values.length
    ? [median(values), Math.max(...values)].map((value) => count(Math.max(0, value))).join(', ')
    : '';

async function row(part: string, client: string, prepare) {
  const [streams, jobs] = [[], []];
  const specs = draw(part, { seed, rounds });
  for (const spec of specs) {
    const result = await run(spec, prepare).catch(ignoreStuck);
    if (!result) continue;
    const base = spec.traffic.isJob && (await run(untroubled(spec), prepare));
    if (base) jobs.push({ ...result, addedSeconds: result.seconds - base.seconds });
    else streams.push(result);
  }
  const all = [...streams, ...jobs];
  return {
    trouble: part,
    client,
    runs: specs.length,
    unfinished: specs.length - all.length,
    'good calls lost': count(all.reduce((sum, { lost }) => sum + lost, 0)),
    'median wait, ms': spread(streams.map(({ medianMs }) => medianMs)),
    '99th percentile, ms': spread(streams.map(({ p99Ms }) => p99Ms)),
    'added to a job, s': spread(jobs.map(({ addedSeconds }) => addedSeconds)),
    'sends of a bad call': spread(all.map(({ badSends }) => badSends).filter(Boolean)),
  };
}

const rows = [];
for (const part of Object.keys(PARTS))
  for (const [client, prepare] of Object.entries(CLIENTS)) rows.push(await row(part, client, prepare));
table('What the good calls suffer, in the median run and in the worst', rows);
