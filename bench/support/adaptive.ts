// The two peers that need no numbers: retrying alone, and the AWS SDK's adaptive limiter with it.
import { DefaultRateLimiter } from '../../node_modules/@smithy/util-retry/dist-cjs/index.js';
import axiosRetry from '../../node_modules/axios-retry/dist/esm/index.js';
import { axios } from './subject.js';

const isRefusal = ({ response }) => response?.status === 429 || response?.status === 403;

/** Retries after Retry-After, or after a second where a refusal names no time. */
export function retry(api): void {
  axiosRetry(api, {
    retries: 100,
    retryCondition: isRefusal,
    retryDelay: (_, { response }) => 1000 * (response.headers['retry-after'] ?? 1),
  });
}

export function aws(api): void {
  const limiter = new DefaultRateLimiter();
  const send = axios.getAdapter(api.defaults.adapter);
  api.defaults.adapter = async (config) => {
    await limiter.getSendToken();
    try {
      const response = await send(config);
      limiter.updateClientSendingRate({});
      return response;
    } catch (error) {
      limiter.updateClientSendingRate(isRefusal(error) ? { errorType: 'THROTTLING' } : {});
      throw error;
    }
  };
  retry(api);
}
