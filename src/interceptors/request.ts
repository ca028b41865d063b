import axios, { type AxiosAdapter, type AxiosResponse, type InternalAxiosRequestConfig } from 'axios';
import type { Core } from '../limiter/core.js';
import { exchange } from '../limiter/exchange.js';
import { unsent } from '../model/errors.js';
import { axiosWire } from './axios-wire.js';
import { watchingFetch } from './redirects.js';
import { deliver } from './response.js';

type Config = InternalAxiosRequestConfig;

/** The adapter inside each of our wrappers. */
const INNER = Symbol('inner adapter');
type Wrapper = AxiosAdapter & { [INNER]?: { adapter: Config['adapter'] } };

/**
 * The request interceptor. A permit taken here and ended in the response interceptor would leak
 * whenever something in between throws or unwraps, so the whole exchange goes around the adapter.
 */
export function interceptRequest(core: Core, config: Config, isFirstToSee: () => boolean): Config {
  // A retry resubmits its config, perhaps with our wrapper still on it.
  const inner = (config.adapter as Wrapper | undefined)?.[INNER] ?? { adapter: config.adapter };
  // axios-cache-interceptor has found an answer already.
  if ((inner.adapter as AxiosAdapter | undefined)?.name === 'cachedAdapter') return config;

  const wrapper: Wrapper = async (config): Promise<AxiosResponse> => {
    if (config.adapter === wrapper) config.adapter = inner.adapter;
    const ending = await exchange(core, axiosWire(config, adapterFor(config, inner.adapter)));
    return deliver(core, config, ending, isFirstToSee);
  };
  wrapper[INNER] = inner;
  config.adapter = wrapper;
  return config;
}

/** The adapter that axios would have called. */
function adapterFor(config: Config, inner: Config['adapter']): AxiosAdapter {
  try {
    // axios refuses a request with no URL only for its own adapters, which our wrapper hides. `getUri` has the same check.
    if (config.url == null && !config.baseURL) axios.getUri({ ...config, adapter: inner, params: undefined });
    if (typeof inner === 'function') return inner;
    const getAdapter: (adapter: Config['adapter'], config: Pick<Config, 'env'>) => AxiosAdapter =
      axios.getAdapter;
    // Only the fetch adapter asks for this.
    return getAdapter(inner || axios.defaults.adapter, {
      get env() {
        return watchingFetch(config.env);
      },
    });
  } catch (error) {
    throw unsent(error, config);
  }
}
