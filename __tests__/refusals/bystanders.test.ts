// The bystander matrix, with no options. bench/bystanders.ts adds its heaviest traffic, and draws more cases.
import { attachRateLimit } from '../../src/index.js';
import { draw } from '../support/bystanders/cases.js';
import { run, untroubled } from '../support/bystanders/run.js';
import { seed } from '../support/seeds.js';

const cases = (part) => draw(part, { seed }).filter(({ traffic }) => traffic.calls < 10_000);
const ours = (spec) => run(spec, attachRateLimit);

test.each(cases('healthy'))('$name: no call waits', async (spec) => {
  expect(await ours(spec)).toMatchObject({ lost: 0, medianMs: 0, p99Ms: 0 });
});

test.each(cases('refused streams'))('$name: the others hardly wait', async (spec) => {
  const { lost, medianMs, p99Ms, badSends } = await ours(spec);
  expect(lost).toBe(0);
  expect(medianMs).toBeLessThan(100);
  expect(p99Ms).toBeLessThan(4000);
  if (/a second; 10% refused for good/.test(spec.name)) expect(badSends).toBeLessThanOrEqual(4);
});

test.each(cases('refused jobs'))('$name: it takes at most a minute more', async (spec) => {
  const { lost, seconds, badSends } = await ours(spec);
  expect(lost).toBe(0);
  expect(seconds).toBeLessThan((await ours(untroubled(spec))).seconds + 60);
  expect(badSends).toBeLessThanOrEqual(4);
});

test.each(cases('with no one to compare'))('$name: none is lost, within the hour', async (spec) => {
  const { lost, seconds } = await ours(spec);
  expect(lost).toBe(0);
  expect(seconds).toBeLessThan(3600);
});

test.each(cases('under a limit'))('$name: none is lost, or held for minutes', async (spec) => {
  const { lost, lateMs } = await ours(spec);
  expect(lost).toBe(0);
  // The limit itself holds the last calls of a job for 75 s.
  expect(lateMs).toBeLessThan(150_000);
});

test.each(cases('afterwards'))('$name: full speed comes back', async (spec) => {
  expect(await ours(spec)).toMatchObject({ lost: 0, lateMs: 0 });
});
