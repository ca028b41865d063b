// One call through axios or fetch, on fake time, to a server that gives one answer and after it a 200.
import axios, { AxiosError } from 'axios';
import { attachRateLimit, createRateLimiter } from '../../src/index.js';
import { onFakeTime } from './clock.js';

export const NOW = 'Wed, 10 Mar 2027 12:00:00 GMT';

const ways = {
  async axios(request, answer) {
    const adapter = async (config) => {
      const { status, headers, text } = answer();
      const response = { status, headers, data: text, config };
      if (status < 300) return response;
      throw new AxiosError('failed', 'ERR_BAD_REQUEST', config, {}, response);
    };
    const api = axios.create({ adapter, transformResponse: [] });
    attachRateLimit(api);
    const { status, data } = await api.request(request).catch((error) => error.response);
    return { status, text: data };
  },
  async fetch({ url, method, data }, answer) {
    const fetch = async () => {
      const { text, ...init } = answer();
      return new Response(text, init);
    };
    const response = await createRateLimiter().createFetch({ fetch })(url, { method, body: data });
    return { status: response.status, text: await response.text() };
  },
};

/** Expects both ways to send a call so often, with about this wait, and to hand over the last answer whole. */
export async function expectSends(reply, sends, waitSeconds?) {
  const { method = 'post', url = 'https://api.test/things', data, status, body = {} } = reply;
  const text = typeof body === 'string' ? body : JSON.stringify(body);
  const first = {
    status,
    headers: { 'content-type': 'application/json', date: NOW, ...reply.headers },
    text,
  };
  const second = { status: 200, headers: {}, text: 'done' };
  for (const way of Object.values(ways))
    await onFakeTime(async () => {
      const times = [];
      const answer = () => (times.push(performance.now()) === 1 ? first : second);
      const result = await way({ method, url, data }, answer);
      expect(times).toHaveLength(sends);
      expect(result).toEqual(sends === 1 ? { status, text } : { status: 200, text: 'done' });
      if (waitSeconds === undefined) return;
      expect(times[1] - times[0]).toBeGreaterThanOrEqual(1000 * waitSeconds);
      expect(times[1] - times[0]).toBeLessThan(1000 * waitSeconds + 1100);
    });
}
