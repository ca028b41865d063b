// Cases of the matrix in which the first guess at a window is wrong.
import { attachRateLimit } from '../../src/index.js';
import { run } from '../support/matrix/run.js';

const runCase = ([server, says, max, seconds, answerMs, calls, workers, seed], demand?) =>
  run(
    { server, says, max, windowMs: 1000 * seconds, answerMs, calls, workers, seed, demand },
    attachRateLimit,
  );

// The case, the most refusals, and the most time over the shortest.
test.each([
  [['penalty', 'a delay', 7, 1, 5800, 267, Infinity, 2047113571], 2, 1.2],
  [['weighted window, counting refusals', 'a delay', 147, 7, 9970, 1500, Infinity, 775318971], 9, 1.1],
  [['weighted window', 'time until full', 13, 900, 1312, 142, 22, 1412414589], 3, 1.4],
  [['weighted window', 'time until full', 53, 7, 4822, 546, Infinity, 1948909602], 5, 1.3],
  [['weighted window, counting refusals', 'time until full', 80, 30, 120, 880, Infinity, 1103965664], 1, 1.3],
  [['penalty', 'no reset', 33, 3, 684, 452, Infinity, 346142347], 5, 1.5],
  [['penalty', 'no reset', 100, 10, 791, 1100, 12, 1965680646], 3, 1.7],
  [['penalty', 'no reset', 90, 2, 2976, 990, Infinity, 820611102], 10, 1.8],
  [['weighted window', 'no reset', 5, 10, 8411, 402, 47, 568862779], 6, 1.65],
  [['sliding log', 'an epoch, rounded down', 7, 2, 1514, 289, 51, 1058275229], 9, 1.2],
  [['fixed window', 'an epoch, rounded down', 51, 3, 2286, 561, Infinity, 850226542], 4, 1.15],
  [['sliding log', 'an epoch, rounded down', 13, 3, 6259, 265, 42, 866834361], 8, 1.3],
  [['weighted window, counting refusals', 'no reset', 6, 60, 122, 355, Infinity, 848882531], 6, 1.15],
  [['fixed window on the clock', 'time until full', 6, 3, 1724, 120, Infinity, 40789556], 2, 1.15],
  [['weighted window, counting refusals', 'time until full', 84, 10, 7146, 882, Infinity, 603497849], 8, 1.5],
  [['weighted window, counting refusals', 'an epoch, rounded down', 5, 60, 627, 371, 28, 220554781], 3, 1.15],
  [['fixed window', 'an epoch, rounded down', 5, 10, 309, 445, 81, 671642717], 4, 1.15],
  [['token bucket', 'a delay', 25, 45, 6661, 500, Infinity, 1425332883], 6, 1.05],
])('%j', async (spec, refusals, time) => {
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
