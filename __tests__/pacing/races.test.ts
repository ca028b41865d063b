// Calls that overtake each other, wait for a connection or stall on their way, on fake time.
import { github, ietf, openai, seconds, shopify, shopifyGraphql } from '../../examples/servers/apis.js';
import { fixedWindow, slidingWindow } from '../../examples/servers/limiters.js';
import { jitter } from '../../examples/servers/serve.js';
import { sleep } from '../support/clock.js';
import { job, network, ok, refuse, simulate } from '../support/network.js';
import { expectSpeed } from '../support/speed.js';

/** A call takes 150 to 450 ms longer to arrive if all the open connections are busy. */
function connecting() {
  let open = 0;
  return (call) => jitter() + (call?.beside >= open ? (open++, 150 + 300 * Math.random()) : 0);
}

/** Again and again nothing moves for up to `ms`, and then all that was held arrives together. */
const stalling = (ms) => () => {
  let [start, end] = [0, 0];
  return () => {
    const now = performance.now();
    while (now >= end) {
      start = end + 4 * ms * Math.random();
      end = start + ms * (0.5 + Math.random() / 2);
    }
    return jitter() + (now > start ? end - now : 0);
  };
};

function pointsWindow(max, windowMs, cost) {
  const count = fixedWindow(max, windowMs);
  return (_, now) => {
    const { allowed, remaining, resetMs } = count(now, cost);
    return (allowed ? ok : refuse)({
      'ratelimit-policy': `"points";q=${max};qu="points"`,
      ratelimit: `"points";r=${remaining};t=${seconds(resetMs)}`,
    });
  };
}

const points = {
  server: () => shopifyGraphql(1000, 1000),
  config: { url: '/graphql' },
  calls: 90,
  shortest: 3.7,
};
const jobs = {
  // A stall makes calls look dearer than they are.
  'a bucket of points, at a cost that is learned': { ...points, ratio: 1.6 },
  'a bucket of points, at a stated cost': {
    ...points,
    config: { url: '/graphql', quotaCost: { points: 52 } },
  },
  'a window of points, at a cost that is learned': {
    server: () => pointsWindow(1000, 3000, 50),
    calls: 100,
    shortest: 12,
  },
  'a bucket of requests': { server: () => shopify(40), calls: 60, shortest: 10 },
  'a sliding log': { server: () => ietf(20, 2000, slidingWindow(20, 2000)), calls: 100, shortest: 8 },
};

describe.each([
  ['calls overtake each other', () => jitter],
  ['new connections are slow', connecting],
  ['the process stalls briefly', stalling(60)],
  ['the process stalls for a third of a second', stalling(330)],
])('when %s, no call is refused', (_, leg) => {
  test.each(Object.entries(jobs))('by %s', (_, spec) => expectSpeed({ leg, seeds: 10, ratio: 1.3, ...spec }));
});

simulate('where refusals come back long before any answer, they show what a call costs', async () => {
  const net = network(openai(5000, 200_000, 60_000), { service: () => 4000 + Math.random() * 6000 });
  const api = net.client();
  const { seconds } = await job(600, Infinity, () => api.post('/chat', { tokens: 1000 }));
  const firstAnswerAt = Math.min(...net.log.map(({ answeredAt }) => answeredAt));
  expect(net.log.filter(({ refused, sentAt }) => refused && sentAt > firstAnswerAt)).toEqual([]);
  expect(seconds).toBeLessThan(130 * 1.1);
});

simulate('a full bucket is not credited with a refill while its calls are held up', async () => {
  let heldUntil = 0;
  const leg = () => Math.max(0, heldUntil - performance.now()) + jitter();
  const net = network(openai(20, 1e6, 1000), { leg });
  const api = net.client();
  await job(40, Infinity, () => api.get('/items'));
  await sleep(2000);
  heldUntil = performance.now() + 400;
  await job(40, Infinity, () => api.get('/items'));
  expect(net.refusals()).toBe(0);
});

simulate('a bucket that fills many times while an answer is awaited runs near its stated rate', async () => {
  const net = network(openai(10, 1e6, 100), { service: () => 700 });
  const api = net.client();
  const { seconds } = await job(1000, Infinity, () => api.get('/items'));
  expect(net.refusals()).toBe(0);
  expect(seconds).toBeLessThan(10.6 * 1.35);
});

simulate(
  'a late answer from a route that turns out to share a budget is not taken for a refill',
  async () => {
    const server = github({ core: 12, search: 4 }, 5000);
    let path;
    const net = network((call, now) => ((path = call.path), server(call, now)), {
      service: () => (path === '/users/mona' ? 300 : 0),
    });
    const api = net.client();
    await api.get('/search/issues');
    await job(20, Infinity, (n) => api.get(n ? '/repos/octo/cat' : '/users/mona'));
    expect(net.refusals()).toBe(0);
  },
);
