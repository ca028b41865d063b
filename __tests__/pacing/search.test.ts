// Cases of the matrix in which the first guess at a window is wrong. Each needs one rule of the search to get within its bounds.
import { attachRateLimit } from '../../src/index.js';
import { run } from '../support/matrix/run.js';

const runCase = ([server, says, max, seconds, answerMs, calls, workers, seed], demand?) =>
  run(
    { server, says, max, windowMs: 1000 * seconds, answerMs, calls, workers, seed, demand },
    attachRateLimit,
  );

// The promise, the case, the most refusals, and the most time over the shortest.
// prettier-ignore
test.each([
  ['a penalty in Retry-After gives way to the resets of accepted calls',
    ['penalty', 'a delay', 7, 1, 5800, 267, Infinity, 2047113571], 2, 1.2],
  ["a refusal's reset counts where Retry-After gives another time",
    ['weighted window, counting refusals', 'a delay', 147, 7, 9970, 1500, Infinity, 775318971], 9, 1.1],
  ['resets that have overstated the window are not believed again',
    ['weighted window', 'time until full', 13, 900, 1312, 142, 22, 1412414589], 3, 1.05],
  ['a time until full shows the window by how it moves',
    ['weighted window', 'time until full', 53, 7, 4822, 546, Infinity, 1948909602], 5, 1.2],
  ['a time until full is halved by a scout',
    ['weighted window, counting refusals', 'time until full', 80, 30, 120, 880, Infinity, 1103965664], 1, 1.25],
  ['scouts find the window behind a penalty',
    ['penalty', 'no reset', 33, 3, 684, 452, Infinity, 346142347], 3, 1.3],
  ['a scout waits for a burst that takes most of the window',
    ['penalty', 'no reset', 100, 10, 791, 1100, 12, 1965680646], 3, 1.4],
  ['slow answers go evenly while the window is in doubt',
    ['penalty', 'no reset', 90, 2, 2976, 990, Infinity, 820611102], 10, 1.75],
  ['a window is shortened to the longest that a unit is held',
    ['weighted window', 'no reset', 5, 10, 8411, 402, 47, 568862779], 6, 1.15],
  ['a flow that is refused twice becomes a window',
    ['sliding log', 'an epoch, rounded down', 7, 2, 1514, 289, 51, 1058275229], 9, 1.2],
  ['a flow that finds a surplus becomes a window',
    ['fixed window', 'an epoch, rounded down', 51, 3, 2286, 561, Infinity, 850226542], 4, 1.15],
  ['a flow that stalls becomes a window',
    ['sliding log', 'an epoch, rounded down', 13, 3, 6259, 265, 42, 866834361], 8, 1.3],
  ['refused calls may have been counted',
    ['weighted window, counting refusals', 'no reset', 6, 60, 122, 355, Infinity, 848882531], 6, 1.15],
  ['a scout that finds a fresh window believes its reset',
    ['fixed window on the clock', 'time until full', 6, 3, 1724, 120, Infinity, 40789556], 2, 1.15],
  ['a window that fails twice is thought again',
    ['weighted window, counting refusals', 'time until full', 84, 10, 7146, 882, Infinity, 603497849], 8, 1.25],
  ['a report that stays at 0 under even pacing is still a limit',
    ['weighted window, counting refusals', 'an epoch, rounded down', 5, 60, 627, 371, 28, 220554781], 1, 1.05],
  ['an epoch that is rounded down is not misread again',
    ['fixed window', 'an epoch, rounded down', 5, 10, 309, 445, 81, 671642717], 2, 1.1],
  ['a bucket with slow answers is found by what has come back',
    ['token bucket', 'a delay', 25, 45, 6661, 500, Infinity, 1425332883], 4, 1.05],
])('%s', async (_, spec, refusals, time) => {
  const result = await runCase(spec);
  expect(result.lost).toBe(0);
  expect(Math.round(result.refusals * result.calls)).toBeLessThanOrEqual(refusals);
  expect(result.time).toBeLessThanOrEqual(time);
});

test('a steady stream finds a window that nothing states, with no refusal and no wait', async () => {
  const result = await runCase(['sliding log', 'no reset', 10, 5, 4192, 303, Infinity, 850591143], 'steady');
  expect(result.refusals).toBe(0);
  expect(result.waitMs).toBeLessThan(1);
});
