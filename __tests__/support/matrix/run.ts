// Runs one case of the matrix on fake time.
import axios, { AxiosError } from 'axios';
import TinyQueue from 'tinyqueue';
import { drive } from '../../../examples/servers/drive.js';
import { onFakeTime, seeded, sleep } from '../clock.js';
import { CONCURRENCY, COUNTING, serverFor } from './servers.js';

/** The network takes 5 to 30 ms each way. A refusal takes no longer; an accepted call is served in between. */
const MEAN_LEG_MS = 17.5;
/** A steady stream offers this share of the limit. */
const STEADY_SHARE = 0.7;

/** How long each call is served: a Pareto tail about the median, cut at ten times that. */
function serviceTimes({ calls, answerMs }, random) {
  const median = answerMs - 2 * MEAN_LEG_MS;
  return Array.from({ length: calls }, () => median * Math.min(10, (2 * (1 - random())) ** (-1 / 3)));
}

/** The time of a client that knows the server's state, and sends each call at the first instant that it is allowed. */
function shortestMs({ server, max, windowMs, workers }, services, start) {
  const count = COUNTING[server]?.(max, windowMs);
  const atOnce = Math.min(workers, server === CONCURRENCY ? max : Infinity);
  const ends = new TinyQueue();
  let [now, last] = [start, start];
  for (const serviceMs of services) {
    if (ends.length >= atOnce) now = Math.max(now, ends.pop());
    if (count) {
      for (let waitMs; (waitMs = count(now, 0).retryMs) > 0;) now += waitMs + 0.01;
      count(now);
    }
    const end = now + serviceMs + 2 * MEAN_LEG_MS;
    ends.push(end);
    last = Math.max(last, end);
  }
  return last - start;
}

/**
 * `prepare` puts the client under test on an instance. This gives the calls lost, the refusals for each
 * call, the time over the shortest possible and, of a steady stream, the longest wait once it is under way.
 */
export const run = (spec, prepare, trace = undefined) =>
  onFakeTime(async () => {
    const { calls, workers, demand, max, windowMs, answerMs, routes = 1 } = spec;
    const random = seeded(spec.seed);
    const services = serviceTimes(spec, random);
    const leg = () => 5 + 25 * random();
    const server = serverFor(spec);
    const start = Date.now();
    const gapMs = demand === 'steady' ? windowMs / max / STEADY_SHARE : 0;
    let [lost, refusals, waitMs] = [0, 0, 0];

    async function adapter(config) {
      const n = Number(config.url.split('/')[2]);
      const sentAt = performance.now();
      if (gapMs && n * gapMs > 10_000 + 2 * answerMs) waitMs = Math.max(waitMs, sentAt - n * gapMs);
      await sleep(leg());
      const { status, headers } = server(start + performance.now(), services[n]);
      trace?.({ n, sentAt, status, headers });
      if (status !== 200) refusals++;
      const [serviceMs, backMs] = [status === 200 ? services[n] : 0, leg()];
      const date = new Date(start + performance.now() + serviceMs).toUTCString();
      await sleep(serviceMs + backMs);
      const response = { status, headers: { ...headers, date }, data: '', config };
      if (status === 200) return response;
      throw new AxiosError('Request failed with status code 429', 'ERR_BAD_REQUEST', config, {}, response);
    }

    const api = axios.create({ baseURL: 'https://api.test', adapter });
    prepare(api);
    await drive(calls, workers, async (n) => {
      if (gapMs) await sleep(n * gapMs);
      await api.get(`/items${'s'.repeat(n % routes)}/${n}`).catch(() => lost++);
    });
    const time = performance.now() / shortestMs(spec, services, start);
    return { ...spec, lost, refusals: refusals / calls, time, waitMs };
  }, spec);

export function summary(results) {
  const mean = (field) => results.reduce((sum, result) => sum + result[field], 0) / results.length;
  return {
    lost: results.reduce((sum, { lost }) => sum + lost, 0),
    refusals: mean('refusals'),
    time: mean('time'),
    worst: Math.max(...results.map(({ time }) => time)),
  };
}
