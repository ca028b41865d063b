// The seeded draw of the matrix's cases.
import { seeded } from '../clock.js';
import { CONCURRENCY, COUNTING, SILENT, STATED } from './servers.js';

const pairs = (servers, says) =>
  servers.flatMap((server) => Object.keys(says).map((says) => ({ server, says })));
const rates = Object.keys(COUNTING).filter((server) => server !== 'penalty');

/** The pairs of server and speech in each part of the matrix. */
export const PARTS = {
  silent: pairs([...rates, CONCURRENCY], SILENT),
  penalty: pairs(['penalty'], SILENT),
  stated: pairs(Object.keys(COUNTING), STATED),
};

const SECONDS = [1, 2, 3, 5, 7, 10, 15, 30, 45, 60, 120, 300, 900];

/** `rounds` cases for each pair of a part. Sizes are log-uniform; `maxCalls` cuts the longest jobs, to ten windows at least. */
export function draw(
  part,
  { seed = 1, rounds = 1, maxCalls = Infinity, demands = ['at once', 'pool'] } = {},
) {
  const random = seeded(seed);
  const between = (low, high) => Math.round(low * (high / low) ** random());
  const oneOf = (items) => items[Math.floor(random() * items.length)];
  return Array.from({ length: rounds }, () =>
    PARTS[part].map(({ server, says }) => {
      const answerMs = between(50, 15_000);
      // A cap has no window, so its "window's worth" is what it serves in a second, or at once.
      const worth = server === CONCURRENCY ? Math.max(1, 1000 / answerMs) : 1;
      const max = between(5, Math.min(500, maxCalls / 10 / worth));
      const demand = oneOf(demands);
      return {
        server,
        says,
        max,
        // A longer silence is given up on.
        windowMs: 1000 * oneOf(SECONDS.filter((seconds) => says !== 'nothing' || seconds <= 60)),
        answerMs,
        calls: Math.min(maxCalls, Math.round((max * worth * between(100, 1000)) / 10)),
        demand,
        workers: demand === 'pool' ? between(10, 100) : Infinity,
        seed: Math.floor(random() * 2 ** 31),
      };
    }),
  ).flat();
}
