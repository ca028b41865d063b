// What each predictor promises, against each way in which a server may count.
import * as fc from 'fast-check';
import { PREDICTORS } from '../../src/pacing/budget/predictors.js';
import { createSupply } from '../../src/pacing/budget/supply.js';
import { enter } from '../../src/pacing/log.js';
import { COUNTING } from '../support/matrix/servers.js';
import { expectAlways } from '../support/seeds.js';

const jobs = fc.record({
  size: fc.integer({ min: 1, max: 30 }),
  windowMs: fc.constantFrom(1000, 7000, 60_000),
  start: fc.nat(1e6),
  /** Before each call, in windows. */
  idles: fc.array(fc.constantFrom(0, 0, 0, 0, 0, 0.03, 0.3, 1.2), { minLength: 100, maxLength: 200 }),
});

/** Sends each call as soon as the window allows, and gives their times. */
function sendTimes({ size, windowMs, start, idles }, shape) {
  const supply = createSupply(size, 0, [], 1, start);
  let now = start;
  return idles.map((idle) => {
    now = Math.ceil(Math.max(now + idle * windowMs, PREDICTORS[shape](supply, size, windowMs, 1)));
    enter(supply.log, now + 1e-6, 1);
    supply.spent++;
    return now;
  });
}

const holds = (check) => expectAlways(fc.property(jobs, check), 12);

const kinds = Object.keys(COUNTING);
test.each([
  ...kinds.flatMap((kind) => [
    ['weighted', kind],
    ['strict', kind],
  ]),
  ...kinds.filter((kind) => !kind.startsWith('weighted')).map((kind) => ['step', kind]),
  ['flow', 'token bucket'],
])('the %s predictor lets no call go that a %s would refuse', (shape, kind) =>
  holds((job) => {
    const count = COUNTING[kind](job.size, job.windowMs);
    expect(sendTimes(job, shape).filter((now) => !count(now).allowed)).toEqual([]);
  }),
);

test('caution costs a backlog one window at most, however long it is', () =>
  holds(({ idles, ...rest }) => {
    const job = { ...rest, idles: idles.map(() => 0) };
    // Each call's time is rounded up, by 2 ms at most.
    const mostMs = job.windowMs + 2 * idles.length;
    expect(sendTimes(job, 'weighted').at(-1) - sendTimes(job, 'step').at(-1)).toBeLessThanOrEqual(mostMs);
  }));
