import type { AxiosInstance } from 'axios';
import { fail, given, positive } from '../model/checks.js';
import { Core } from '../limiter/core.js';
import { assertFree, Installer } from './install.js';
import { notify } from '../limiter/notices.js';
import { createFetch } from './fetch.js';
import { targetOf } from '../limiter/target.js';
import type { RateLimiter } from '../limiter/limiter.js';
import type { RateLimitOptions } from '../limiter/options.js';
import { checkCost } from '../limiter/quotas.js';
import { exceeded, usageOf } from '../quota/usage.js';
import { checkDefaults, checkOptions, resolveSettings } from '../limiter/settings.js';
import { inspect } from '../scheduling/inspect.js';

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
  const { priority, stateKey, ...configured } = defaults.rateLimit || {};
  const limiter = createRateLimiter({ ...configured, ...given(options) });

  // axios would clone the options on every request, and serialise them, a store's password included, into errors.
  if ((priority ?? stateKey) !== undefined) defaults.rateLimit = given({ priority, stateKey });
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
  checkOptions(options);
  let current = options;
  const core = new Core(resolveSettings(current));
  const { scheduler, quotas } = core;
  const installer = new Installer(core);
  const getQuota = async (quotaKey: string) =>
    usageOf(await quotas.submit('check', quotas.price(quotaKey, 0)));
  let named = false;

  return {
    getState: (stateKey) => inspect(scheduler, core.settings.rules.key, stateKey),
    getQuota,

    async consumeQuota(quotaKey, amount) {
      if (amount !== undefined) checkCost(amount, 'amount');
      const entry = await quotas.submit('charge', quotas.price(quotaKey, amount));
      if (entry.short.length) throw exceeded(quotaKey, entry);
      if (core.settings.onQuotaLow)
        await notify(core.settings, { low: quotas.lowEvents(quotaKey, entry, '') });
      return usageOf(entry);
    },

    async setQuotaUsage(quotaKey, used, strategy) {
      checkCost(used, 'used');
      await quotas.submit('set', quotas.select(quotaKey, used, strategy));
      scheduler.reconsider();
      return getQuota(quotaKey);
    },

    update(options) {
      checkOptions(options);
      const next = { ...current, ...options };
      if (next.store !== current.store)
        fail('the store in update()', 'the one given at attach', options.store);
      core.settings = resolveSettings(next);
      current = next;
      scheduler.reconsider();
    },

    async onQueueBelow(size) {
      positive(size, 'the size in onQueueBelow()');
      return scheduler.whenQueueBelow(size);
    },

    attach(instance) {
      installer.attach(instance);
      if (!named) scheduler.nameLimits(targetOf({ baseURL: instance.defaults.baseURL }).host);
      named = true;
    },
    createFetch: (options = {}) => createFetch(core, options),
    detach: () => installer.detach(),
  };
}
