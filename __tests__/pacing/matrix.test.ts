// The matrix of servers, with no options. bench/matrix.ts draws more and larger cases.
import { attachRateLimit } from '../../src/index.js';
import { draw } from '../support/matrix/cases.js';
import { run, summary } from '../support/matrix/run.js';
import { seed, width } from '../support/seeds.js';

async function runAll(specs) {
  const results = [];
  for (const spec of specs) results.push(await run(spec, attachRateLimit));
  return results;
}

/** The bounds on the mean of the refusals and of the time, and on the worst time. */
function expectWithin(results, [refusals, time, worst]) {
  const found = summary(results);
  expect(found.lost).toBe(0);
  // The means of a single round are noisy.
  const slack = width > 1 ? 1 : 1.25;
  expect(found.refusals).toBeLessThanOrEqual(refusals * slack);
  expect(found.time - 1).toBeLessThanOrEqual((time - 1) * slack);
  expect(found.worst).toBeLessThanOrEqual(worst);
}

test('servers that state no limit lose no call, and are soon learned', async () => {
  expectWithin(await runAll(draw('silent', { seed, rounds: width, maxCalls: 3000 })), [0.03, 1.12, 2]);
}, 300_000);

test('a penalty loses no call', async () => {
  expect(summary(await runAll(draw('penalty', { seed, rounds: width, maxCalls: 1000 }))).lost).toBe(0);
}, 300_000);

test('servers that state their limit run near full speed, with next to no refusals', async () => {
  const results = await runAll(draw('stated', { seed, rounds: width, maxCalls: width > 1 ? 2000 : 1000 }));
  // A weighted window whose reset is the time until full can be taken for one of twice the length.
  expectWithin(results, [0.006, 1.08, 2.1]);
  const slow = results.filter(({ time }) => time > 1.3);
  expect(slow.length).toBeLessThanOrEqual(Math.ceil(results.length / 20));
  const plain = results.filter(({ server }) => /^(fixed|sliding|token)/.test(server));
  expectWithin(plain, [0.006, 1.05, 1.4]);
}, 300_000);

test('a steady stream under a stated limit does not wait, however slow the answers', async () => {
  const specs = draw('stated', { seed, rounds: Math.min(width, 2), maxCalls: 1000, demands: ['steady'] });
  // Until its reset has moved, such a server cannot be told from a fixed window of up to twice the length.
  const isAmbiguous = ({ server, says }) => server.startsWith('weighted') && says === 'time until full';
  const results = await runAll(specs.filter((spec) => !isAmbiguous(spec)));
  expect(results.filter(({ lost, waitMs }) => lost || waitMs > 1)).toEqual([]);
}, 300_000);
