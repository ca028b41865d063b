// Jobs that start on several routes at once, before any answer has shown which budgets they draw on. On fake time.
import { github, ietf, skewed } from '../../examples/servers/apis.js';
import { MemoryStore } from '../../src/index.js';
import { onFakeTime } from '../support/clock.js';
import { job, network } from '../support/network.js';

const PATHS = ['/search/issues', '/repos/cat', '/users/mona', '/orgs/octo', '/gists'];
const SEEDS = 12;

/** Gives the refusals of the calls that left after their own route had answered. Those before could not have known. */
const crawl = (server, { seed, answerMs = 0, options = {} }) =>
  onFakeTime(
    async () => {
      const net = network(server, { service: () => answerMs * (0.5 + Math.random()) });
      const api = net.client(options);
      expect((await job(90, Infinity, (n) => api.get(PATHS[n % PATHS.length]))).errors).toEqual([]);
      const couldKnow = (call) =>
        net.log.some(({ path, answeredAt }) => path === call.path && answeredAt < call.sentAt);
      return net.log.filter((call) => call.refused && couldKnow(call));
    },
    { seed },
  );

function alreadyUsed(server, calls) {
  return (call, now) => {
    for (; calls > 0; calls--) server(call, now);
    return server(call, now);
  };
}

function byRoute() {
  const servers = PATHS.map((_, index) => skewed(12 + index, 10_000, 0));
  return (call, now) => servers[PATHS.indexOf(call.path)](call, now);
}

describe.each([
  ['one budget', () => ietf(24, 5000)],
  ['one budget that is partly used', () => alreadyUsed(ietf(24, 5000), 5)],
  ['a budget for searches and one for the rest', () => github({ core: 12, search: 4 }, 2000)],
  ['a budget for each route', byRoute],
])('no call is refused by %s', (_, server) => {
  test.each([0, 700, 2500])('with answers of %d ms', async (answerMs) => {
    for (let seed = 1; seed <= SEEDS; seed++) expect(await crawl(server(), { seed, answerMs })).toEqual([]);
  });

  test('through a store', async () => {
    for (let seed = 1; seed <= SEEDS; seed++)
      expect(await crawl(server(), { seed, answerMs: 700, options: { store: new MemoryStore() } })).toEqual(
        [],
      );
  });
});

test('a budget gets back the first calls that turn out to draw on others', () =>
  onFakeTime(async () => {
    const api = network(byRoute()).client({ coldStartBurst: PATHS.length });
    await Promise.all(PATHS.map((path) => api.get(path)));
    const { seconds } = await job(11 * PATHS.length, Infinity, (n) => api.get(PATHS[n % PATHS.length]));
    expect(seconds).toBeLessThan(0.3);
  }));
