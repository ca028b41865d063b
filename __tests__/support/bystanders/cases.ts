// The kinds of traffic and trouble in the bystander matrix, by what is promised of them.
import { seeded } from '../clock.js';
import { arrivals, job, pages } from './traffic.js';
import {
  atTheFront,
  failingRoute,
  forAMoment,
  forGood,
  hugeLimit,
  limitThatLifts,
  longPolls,
  none,
  outage,
  underLimits,
} from './troubles.js';

const DAY = 86_400;
const NEW_TOKENS = 'a new token each';

const cross = (traffics, troubles) =>
  traffics.flatMap((traffic) => troubles.map((trouble) => ({ traffic, trouble })));

const streams = [arrivals(2, 600), arrivals(50, 2000), arrivals(1000, 15_000), pages(30, 2400)];

export const PARTS = {
  healthy: [
    ...cross(streams, [none, hugeLimit, longPolls, failingRoute]),
    ...cross([pages(5, 600, NEW_TOKENS), pages(30, 2400, NEW_TOKENS)], [none, longPolls, failingRoute]),
  ],
  'refused streams': cross(
    [...streams, pages(20, 1600, NEW_TOKENS)],
    [
      forAMoment(0.002, 1),
      forAMoment(0.02),
      forAMoment(0.1),
      forGood(0.02, 900),
      forGood(0.1),
      forGood(0.1, 10),
      forGood(0.1, DAY),
    ],
  ),
  'refused jobs': cross(
    [job(Infinity, 1000), job(10, 1000), job(50, 1000)],
    [forGood(0.01), forGood(0.01, 10), forGood(0.01, 900), forGood(0.1, DAY), forAMoment(0.1, 1)],
  ),
  'with no one to compare': [
    ...cross([job(1, 1000)], [forAMoment(0.02), forGood(0.01), forGood(0.01, 10), forGood(0.1)]),
    ...cross([job(Infinity, 500), job(10, 500), job(1, 500)], [atTheFront(25), atTheFront(25, 10)]),
  ],
  'under a limit': cross(
    [job(Infinity, 1500), job(20, 1500), arrivals(10, 1000)],
    [forAMoment(0.02), forGood(0.01), forGood(0.01, 900)].flatMap((trouble) => underLimits(trouble, 20)),
  ),
  afterwards: cross([arrivals(20, 9000)], [limitThatLifts(5, 60), outage(10), outage(60)]),
};

/** `rounds` cases for each kind in a part. Answers take 50 to 400 ms, and the calls go to 1 to 8 routes. */
export function draw(part, { seed = 1, rounds = 1 } = {}) {
  const random = seeded(seed);
  return PARTS[part].flatMap(({ traffic, trouble }) =>
    Array.from({ length: rounds }, () => ({
      name: `${traffic.name}; ${trouble.name}`,
      traffic,
      trouble,
      answerMs: Math.round(50 * 8 ** random()),
      routes: Math.round(8 ** (random() ** 2)),
      seed: Math.floor(random() * 2 ** 31),
    })),
  );
}
