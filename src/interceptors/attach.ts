import type { AxiosInstance } from 'axios';
import { createCore } from '../limiter/create.js';
import type { RateLimiter } from '../limiter/limiter.js';
import type { RateLimitOptions } from '../limiter/options.js';
import { checkDefaults, checkOptions } from '../limiter/settings.js';
import { targetOf } from '../limiter/target.js';
import { given } from '../model/checks.js';
import { createFetch } from './fetch.js';
import { assertFree, Installer } from './install.js';

/**
 * Has an axios instance pace its requests by the server's rate-limit headers, and count its call quotas.
 * Options come from `axios.create({ rateLimit })` and from `options`, which wins option by option.
 *
 * @example
 * const api = axios.create({ baseURL: 'https://api.example.com' });
 * attachRateLimit(api);
 */
export function attachRateLimit(instance: AxiosInstance, options: RateLimitOptions = {}): RateLimiter {
  assertFree(instance);
  checkOptions(options);
  const { defaults } = instance;
  checkDefaults(defaults.rateLimit || {});
  const { priority, stateKey, group, ...configured } = defaults.rateLimit || {};
  const limiter = createRateLimiter({ ...configured, ...given(options) });

  // axios would clone the options on every request, and serialise them, a store's password included, into errors.
  if ((priority ?? stateKey ?? group) !== undefined)
    defaults.rateLimit = given({ priority, stateKey, group });
  else if (defaults.rateLimit) delete defaults.rateLimit;

  limiter.attach(instance);
  return limiter;
}

/**
 * Makes a limiter with no instance yet, for `attach` and `createFetch`.
 *
 * @example
 * const openai = new OpenAI({ fetch: createRateLimiter().createFetch() });
 */
export function createRateLimiter(options: RateLimitOptions = {}): RateLimiter {
  const { core, methods } = createCore(options);
  const installer = new Installer(core);
  return {
    ...methods,
    attach(instance) {
      installer.attach(instance);
      const { baseURL } = instance.defaults;
      core.scheduler.cells.name(baseURL ? targetOf({ baseURL }).host : undefined);
    },
    detach: () => installer.detach(),
    createFetch: (options = {}) => createFetch(core, options),
  };
}
