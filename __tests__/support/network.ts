// A network on fake time: axios and the plugin on one end, a stand-in API on the other.
import axios, { AxiosError } from 'axios';
import axiosRetry from 'axios-retry';
import { drive } from '../../examples/servers/drive.js';
import { attachRateLimit } from '../../src/index.js';
import { onFakeTime, sleep } from './clock.js';

/** A test that runs on the simulations' fake time. */
export const simulate = (name, work) => test(name, () => onFakeTime(work));

/**
 * `leg` is the time that a call takes each way, and `service` what an accepted one takes in between.
 * `fault` may return an error code for an answer to be lost with, or `'hang'`. The server keeps its own clock.
 */
export function network(
  api,
  { leg = () => 5 + Math.random() * 25, service = () => 0, fault = () => undefined } = {},
) {
  const epoch = Date.now() - performance.now();
  const log = [];
  let inFlight = 0;

  async function adapter(config) {
    const entry = {
      path: config.url,
      sentAt: performance.now(),
      beside: inFlight++,
      refused: false,
      answeredAt: Infinity,
    };
    try {
      const code = fault(log.push(entry) - 1);
      if (code === 'ECONNREFUSED') throw new AxiosError('connect', code, config);
      await sleep(leg(entry));
      const headers = Object.fromEntries(
        Object.entries(config.headers).map(([name, value]) => [name.toLowerCase(), value]),
      );
      const answer = api(
        { path: config.url, headers, body: config.data && JSON.parse(config.data) },
        epoch + performance.now(),
      );
      entry.refused = answer.refused;
      if (code === 'hang') await new Promise(() => {});
      await sleep((answer.refused ? 0 : service(entry)) + leg());
      if (code) throw new AxiosError('socket hang up', code, config);
      entry.answeredAt = performance.now();
      const response = { status: answer.status, headers: answer.headers, data: answer.body, config };
      if (!config.validateStatus || config.validateStatus(answer.status)) return response;
      throw new AxiosError(`Status ${answer.status}`, 'ERR_BAD_REQUEST', config, {}, response);
    } finally {
      inFlight--;
    }
  }
  const bare = () => axios.create({ baseURL: 'https://api.test', adapter });

  return {
    log,
    bare,
    refusals: () => log.filter(({ refused }) => refused).length,
    mostInFlight: () => log.reduce((most, { beside }) => Math.max(most, beside + 1), 0),
    client(options?) {
      const client = bare();
      return Object.assign(client, { limiter: attachRateLimit(client, options) });
    },
    /** A client that only retries, after Retry-After. */
    retrying() {
      const client = bare();
      axiosRetry(client, {
        retries: 1e6,
        retryDelay: (_, { response }) => 1000 * (response.headers['retry-after'] ?? 1),
      });
      return client;
    },
  };
}

export const ok = (headers = {}, body?) => ({ status: 200, headers, body, refused: false });
export const refuse = (headers = {}, body?, status = 429) => ({ status, headers, body, refused: true });

/** A server that says nothing but a 429, with Retry-After if it `tells`. */
export const silent =
  (limiter, tells = false) =>
  (_, now) => {
    const { allowed, retryMs } = limiter(now);
    return allowed ? ok() : refuse(tells ? { 'retry-after': Math.ceil(retryMs / 1000) } : {});
  };

/** Makes calls, and gives how many seconds they took and the errors of those that failed. */
export async function job(calls, workers, call) {
  const start = performance.now();
  const errors = [];
  await drive(calls, workers, (n) => call(n).catch((error) => errors.push(error)));
  return { seconds: (performance.now() - start) / 1000, errors };
}

/** Makes a call every `gapMs`, and gives their promises without waiting for them. */
export async function stream(calls, gapMs, call) {
  const started = [];
  for (let n = 0; n < calls; n++, await sleep(gapMs)) started.push(call(n));
  return started;
}
