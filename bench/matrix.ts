// The simulated matrix, on fake time. Usage: npm run matrix -- [seed] [rounds]
import { draw, PARTS } from '../__tests__/support/matrix/cases.js';
import { run, summary } from '../__tests__/support/matrix/run.js';
import { aws, retry } from './support/adaptive.js';
import { count, ignoreStuck, percent, table, times } from './support/report.js';
import { attachRateLimit } from './support/subject.js';

const [seed = 2027, rounds = 4] = process.argv.slice(2).map(Number);

async function row(part: string, client: string, specs, prepare) {
  const results = [];
  for (const spec of specs) await run(spec, prepare).then((result) => results.push(result), ignoreStuck);
  const { lost, refusals, time, worst } = summary(results);
  return {
    servers: part,
    client,
    runs: specs.length,
    unfinished: specs.length - results.length,
    lost: count(lost),
    refusals: percent(refusals),
    time: times(time),
    'worst time': times(worst),
  };
}

const [alone, beside] = [[], []];
for (const part of Object.keys(PARTS))
  alone.push(await row(part, 'axios-quota', draw(part, { seed, rounds }), attachRateLimit));
const spread = draw('silent', { seed, rounds }).map((spec) => ({ ...spec, routes: 5 }));
alone.push(await row('silent, over 5 routes', 'axios-quota', spread, attachRateLimit));
table('The whole matrix', alone);

for (const part of Object.keys(PARTS)) {
  // Every waiter of the AWS limiter polls, and a retry loop resends its whole backlog, so the peers get a pool and less work.
  const pools = draw(part, { seed, rounds: 2, maxCalls: 1000, demands: ['pool'] }).filter(
    ({ windowMs, answerMs }) => Math.max(windowMs, answerMs) <= 10_000,
  );
  const clients = { 'axios-quota': attachRateLimit, 'axios-retry alone': retry, 'AWS limiter': aws };
  for (const [name, prepare] of Object.entries(clients)) beside.push(await row(part, name, pools, prepare));
}
table('By a pool, up to 1,000 calls and 10 s, beside the peers', beside);
