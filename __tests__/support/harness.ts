// An axios instance on a stub adapter whose answers the test gives by hand, on fake time.
import axios, { AxiosError } from 'axios';
import { attachRateLimit } from '../../src/index.js';

export const HOST = 'api.test';

export const tick = (ms = 0) => jest.advanceTimersByTimeAsync(ms);

export function useFakeTime(now = '2027-03-10T12:00:00Z') {
  beforeEach(() => void jest.useFakeTimers({ now: new Date(now) }));
  afterEach(() => void jest.useRealTimers());
}

/** The IETF fields for one policy. */
export const ietf = (remaining, reset, quota?, name = 'default') => ({
  ratelimit: `"${name}";r=${remaining};t=${reset}`,
  ...(quota && { 'ratelimit-policy': `"${name}";q=${quota}` }),
});

/** Follows a promise, so that a test can look at it without waiting for it. */
export function track(promise) {
  const tracked = { settled: false, value: undefined, error: undefined };
  promise.then(
    (value) => Object.assign(tracked, { settled: true, value }),
    (error) => Object.assign(tracked, { settled: true, error }),
  );
  return tracked;
}

/** `auto`, if given, answers each request at once with `[headers, status, data]`, or returns a promise to leave it be. */
export function stub(auto?) {
  const sent = [];
  const adapter = (config) =>
    new Promise((resolve, reject) => {
      const settle = (headers = {}, status = 200, data = {}) => {
        const response = { status, statusText: '', headers, data, config };
        if (!config.validateStatus || config.validateStatus(status)) resolve(response);
        else reject(new AxiosError(`Status ${status}`, 'ERR_BAD_REQUEST', config, {}, response));
      };
      sent.push({
        config,
        url: config.url,
        at: performance.now(),
        answer: (...reply) => (settle(...reply), tick()),
        fail: () => (reject(new AxiosError('socket hang up', 'ECONNRESET', config)), tick()),
      });
      const reply = auto && (auto(config, sent.length - 1) ?? []);
      if (Array.isArray(reply)) settle(...reply);
    });
  return { sent, adapter };
}

export function harness(options = {}, auto?, defaults = {}) {
  const { sent, adapter } = stub(auto);
  const api = axios.create({ baseURL: `https://${HOST}`, adapter, ...defaults });
  const limiter = attachRateLimit(api, options);
  const get = (url = '/items', config = {}) => track(api.get(url, config));
  return {
    api,
    limiter,
    sent,
    get,
    /** Makes `count` requests at once. */
    async burst(count, url = '/items', config = {}) {
      const calls = Array.from({ length: count }, () => get(url, config));
      await tick();
      return calls;
    },
    /** Makes one request and answers it. */
    async learn(headers, status = 200, url = '/items', config = {}) {
      const before = sent.length;
      const call = get(url, config);
      await tick();
      await sent[before].answer(headers, status);
      return call;
    },
  };
}
