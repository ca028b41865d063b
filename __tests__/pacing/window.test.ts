// What a window promises, against each way in which a server may count.
import * as fc from 'fast-check';
import { limitInfo } from '../../src/model/info.js';
import { createBudget } from '../../src/pacing/budget/budget.js';
import { freeAt, windowLevel } from '../../src/pacing/budget/window.js';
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
function sendTimes({ size, windowMs, start, idles }, steps, check?) {
  const budget = { ...createBudget('', limitInfo({ quota: size }, size), start), windowMs, steps };
  let now = start;
  return idles.map((idle) => {
    now = Math.ceil(Math.max(now + idle * windowMs, freeAt(budget, 1)));
    check?.(budget, now);
    enter(budget.log, now, 1);
    return now;
  });
}

const holds = (check) => expectAlways(fc.property(jobs, check), 12);

const kinds = Object.keys(COUNTING);
test.each([
  ...kinds.map((kind) => ['cautious', kind]),
  ...kinds.filter((kind) => !kind.startsWith('weighted')).map((kind) => ['stepping', kind]),
])('a %s window never promises more than a %s has left', (shape, kind) =>
  holds((job) => {
    const count = COUNTING[kind](job.size, job.windowMs);
    sendTimes(job, shape === 'stepping', (budget, now) => {
      const { allowed, remaining } = count(now);
      const level = windowLevel(budget, now);
      expect(allowed).toBe(true);
      expect(level).toBeGreaterThanOrEqual(1);
      expect(level).toBeLessThanOrEqual(remaining + 1);
    });
  }),
);

test('caution costs a backlog one window at most, however long it is', () =>
  holds(({ idles, ...rest }) => {
    const job = { ...rest, idles: idles.map(() => 0) };
    // Each call's time is rounded up, by 2 ms at most.
    const mostMs = job.windowMs + 2 * idles.length;
    expect(sendTimes(job, false).at(-1) - sendTimes(job, true).at(-1)).toBeLessThanOrEqual(mostMs);
  }));
