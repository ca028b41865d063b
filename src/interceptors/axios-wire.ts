import {
  AxiosHeaders,
  type AxiosAdapter,
  type AxiosError,
  type AxiosResponse,
  type InternalAxiosRequestConfig,
} from 'axios';
import type { Answer, Wire } from '../limiter/wire.js';
import { peekAt } from './peek.js';
import { finalUrlOf, mayBeOfRedirect } from './redirects.js';
import { snapshot } from './snapshot.js';
import { isOneShot, streamOf, watchUpload } from './streams.js';

export interface AxiosAnswer extends Answer {
  /** What the adapter rejected with, if the status was not one that the caller accepts. */
  error?: AxiosError;
  /** Whether the response transforms have run, or have thrown. */
  transforms?: 'done' | 'failed';
}

/** Puts a request on the network through an axios adapter. */
export function axiosWire(config: InternalAxiosRequestConfig, adapter: AxiosAdapter): Wire<AxiosAnswer> {
  config.url = snapshot(config.url);
  // axios reads the fields of any object that it is given as `params`.
  const params: unknown = config.params;
  if (params)
    config.params = snapshot(
      Object.keys(params).length && !config.paramsSerializer && !Array.isArray(params)
        ? { ...params }
        : params,
    );
  if (config.data instanceof FormData) config.data = snapshot(config.data);
  return {
    config,
    replayable: !isOneShot(config.data),
    broken: watchUpload(config.data),
    async send() {
      // axios-retry takes the time since then off the `timeout` of a retry, and our wait is no part of that.
      const retry = (config as { 'axios-retry'?: { lastRequestTime?: number } })['axios-retry'];
      if (retry?.lastRequestTime) retry.lastRequestTime = Date.now();
      try {
        return answerOf(config, await adapter(config));
      } catch (error) {
        const response = (error as AxiosError | undefined)?.response;
        if (!response) throw error;
        return answerOf(config, response, error as AxiosError);
      }
    },
  };
}

function answerOf(
  config: InternalAxiosRequestConfig,
  response: AxiosResponse & { cached?: boolean },
  error?: AxiosError,
): AxiosAnswer {
  const answer: AxiosAnswer = {
    response,
    error,
    stream: streamOf(response),
    cached: response.cached,
    finalUrl: finalUrlOf(response),
    mayBeOfRedirect: () => mayBeOfRedirect(config, response),
    peek: (maxBytes) => peekAt(response, maxBytes),
    parse: () => (answer.transforms ??= transform(config, response)),
  };
  return answer;
}

/** Parses the body now, since axios does so only after the adapter, when the exchange is over. */
function transform(config: InternalAxiosRequestConfig, response: AxiosResponse): 'done' | 'failed' {
  const headers = (response.headers = AxiosHeaders.from(response.headers as AxiosHeaders));
  try {
    let data: unknown = response.data;
    for (const each of [config.transformResponse].flat())
      if (each) data = each.call(config, data, headers, response.status);
    response.data = data;
    return 'done';
  } catch {
    // axios runs them again, and so raises the error in its own way.
    return 'failed';
  }
}
