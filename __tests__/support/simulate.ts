// A network on fake time: axios and the plugin on one end, a stand-in API on the other.
import axios, { AxiosError } from 'axios';
import { attachRateLimit } from '../../src/index.js';

/** A small seeded generator (mulberry32), so that a failing schedule can be replayed. */
export function seeded(seed) {
  return () => {
    seed = (seed + 0x6d2b79f5) | 0;
    let t = Math.imul(seed ^ (seed >>> 15), 1 | seed);
    t = (t + Math.imul(t ^ (t >>> 7), 61 | t)) ^ t;
    return ((t ^ (t >>> 14)) >>> 0) / 2 ** 32;
  };
}

export const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/** The server keeps its own clock, so a step of the client's does not move it. */
export function network(
  api,
  { random = seeded(1), delay = () => 5 + random() * 25, loses = () => false } = {},
) {
  const epoch = Date.now() - performance.now();
  const log = [];
  async function adapter(config) {
    const sentAt = performance.now();
    await sleep(delay());
    const headers = { authorization: config.headers.Authorization };
    const answer = api(
      { path: config.url, headers, body: config.data && JSON.parse(config.data) },
      epoch + performance.now(),
    );
    const entry = {
      sentAt,
      at: performance.now(),
      path: config.url,
      refused: answer.refused,
      answeredAt: Infinity,
    };
    log.push(entry);
    await sleep(delay());
    if (loses()) throw new AxiosError('socket hang up', 'ECONNRESET', config);
    entry.answeredAt = performance.now();
    return { status: answer.status, headers: answer.headers, data: answer.body, config };
  }
  return {
    log,
    refusals: () => log.filter(({ refused }) => refused).length,
    client(options) {
      const client = axios.create({ baseURL: 'https://api.test', adapter });
      return Object.assign(client, {
        limiter: options === false ? undefined : attachRateLimit(client, options),
      });
    },
  };
}

/** Runs fake time until `work` settles, and returns how long that took. */
export async function timed(work) {
  const start = performance.now();
  let end;
  const settled = work.finally(() => (end = performance.now()));
  settled.catch(() => {});
  await jest.advanceTimersByTimeAsync(0);
  while (end === undefined) {
    if (!jest.getTimerCount()) throw new Error('Stuck: work remains, and no timer is set');
    if (performance.now() - start > 7_200_000) throw new Error('Stuck: work remains after two hours');
    await jest.advanceTimersToNextTimerAsync();
  }
  await settled;
  return end - start;
}
