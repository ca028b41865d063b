// Each way for a request to leave axios's usual path, with the other party set up before us and after us.
import axios from 'axios';
import axiosRetry from 'axios-retry';
import { attachRateLimit } from '../../src/index.js';
import { ietf, stub, tick, track, useFakeTime } from '../support/harness.js';

useFakeTime();

const boom = () => {
  throw new Error('boom');
};
const nothing = () => {};

/** `sent` is the number of attempts on the wire, each of which is answered with limits unless it says `lost`. */
const PATHS = {
  'a request interceptor throws': { set: (api) => api.interceptors.request.use(boom), sent: 0, fails: true },
  'a request interceptor copies the config': {
    set: (api) => api.interceptors.request.use(async (config) => ({ ...config })),
    sent: 1,
  },
  'a request transform throws': { config: () => ({ transformRequest: boom }), sent: 0, fails: true },
  'a response transform throws': { config: () => ({ transformResponse: boom }), sent: 1, fails: true },
  'the adapter is unknown': { config: () => ({ adapter: 'pigeon' }), sent: 0, fails: true },
  'the adapter throws at once': { config: () => ({ adapter: boom }), sent: 0, charged: 1, fails: true },
  'an interceptor unwraps the data': {
    set: (api) => api.interceptors.response.use(({ data }) => data.none),
    sent: 1,
  },
  'an interceptor throws on a success': {
    set: (api) => api.interceptors.response.use(boom),
    sent: 1,
    fails: true,
  },
  'an interceptor swallows an error': {
    set: (api) => api.interceptors.response.use(null, nothing),
    statuses: [500],
    sent: 1,
  },
  'an interceptor resubmits the config': {
    set: (api) => api.interceptors.response.use(null, (error) => api.request(error.config)),
    statuses: [401],
    sent: 2,
  },
  'axios-retry gets 429, 429, 200': { set: (api) => axiosRetry(api), statuses: [429, 429], sent: 3 },
  'the request is cancelled as its answer comes': {
    config: (source) => ({ cancelToken: source.token }),
    onSend: (source) => source.cancel(),
    sent: 1,
    fails: true,
  },
};

describe.each(['before', 'after'])('with the other party added %s', (order) => {
  test.each(Object.keys(PATHS))(
    'no slot leaks, and callbacks fire once a response, when %s',
    async (name) => {
      const {
        set = nothing,
        config = nothing,
        onSend = nothing,
        statuses = [],
        sent: attempts,
        charged = attempts,
        fails = false,
      } = PATHS[name];
      const source = axios.CancelToken.source();
      const { sent, adapter } = stub((_, n) => (onSend(source), [ietf(50 - n, 60), statuses[n]]));
      const api = axios.create({ baseURL: 'https://api.test', adapter, quotaKey: 'q' });
      const onRateLimitInfo = jest.fn();

      if (order === 'before') set(api);
      const limiter = attachRateLimit(api, {
        maxConcurrent: 1,
        onRateLimitInfo,
        quotaLimits: { q: { strategy: 'daily', maxCount: 9 } },
      });
      if (order === 'after') set(api);
      const call = track(api.get('/items', config(source)));
      await tick(10_000);

      expect([call.settled, Boolean(call.error)]).toEqual([true, fails]);
      expect(limiter.getState()).toMatchObject({ inFlight: 0, queued: 0 });
      expect([sent.length, onRateLimitInfo.mock.calls.length, (await limiter.getQuota('q')).used]).toEqual([
        attempts,
        attempts,
        charged,
      ]);
    },
  );

  test('axios-retry does not retry our own errors', async () => {
    const api = axios.create({ adapter: stub().adapter });
    const onRetry = jest.fn();
    if (order === 'before') axiosRetry(api, { onRetry });
    attachRateLimit(api, { quotaLimits: { q: { strategy: 'daily', maxCount: 0 } } });
    if (order === 'after') axiosRetry(api, { onRetry });
    await expect(api.get('https://api.test', { quotaKey: 'q' })).rejects.toMatchObject({
      code: 'ERR_QUOTA_EXCEEDED',
      config: { quotaKey: 'q' },
    });
    expect(onRetry).not.toHaveBeenCalled();
  });
});

test('a config that still has our wrapper is admitted once when it is sent again', async () => {
  const { sent, adapter } = stub(() => []);
  const api = axios.create({ baseURL: 'https://api.test', adapter });
  let wrapped;
  api.interceptors.request.use((config) => ((wrapped ??= { ...config }), config));
  attachRateLimit(api, { maxConcurrent: 1 });
  await api.get('/items');
  track(api.request(wrapped));
  await tick();
  expect(sent).toHaveLength(2);
});

test('a response that an adapter marks as cached is not charged', async () => {
  const api = axios.create({
    adapter: async (config) => ({ status: 200, headers: ietf(0, 60), data: '', cached: true, config }),
  });
  const limiter = attachRateLimit(api, { quotaLimits: { q: { strategy: 'daily', maxCount: 9 } } });
  await api.get('https://api.test', { quotaKey: 'q' });
  await tick();
  expect([(await limiter.getQuota('q')).used, limiter.getState().limits]).toEqual([0, []]);
});
