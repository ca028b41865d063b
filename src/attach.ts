import type { AxiosInstance } from 'axios';
import { fail, given, positive } from './checks.js';
import { Core } from './core.js';
import { assertFree, Installer } from './interceptors/install.js';
import { notify } from './interceptors/response.js';
import { targetOf } from './interceptors/target.js';
import type { RateLimiter } from './limiter.js';
import type { RateLimitOptions } from './options.js';
import { checkCost } from './quota/quotas.js';
import { exceeded, usageOf } from './quota/usage.js';
import { checkDefaults, checkOptions, resolveSettings } from './settings.js';
import { inspect } from './throttling/inspect.js';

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
  let current: RateLimitOptions = { ...configured, ...given(options) };

  const core = new Core(resolveSettings(current), targetOf({ baseURL: defaults.baseURL }).host);
  const { scheduler, quotas } = core;
  const getQuota = async (quotaKey: string) =>
    usageOf(await quotas.submit('check', quotas.price(quotaKey, 0)));

  // axios would clone the options on every request, and serialise them, a store's password included, into errors.
  if ((priority ?? stateKey) !== undefined) defaults.rateLimit = given({ priority, stateKey });
  else if (defaults.rateLimit) delete defaults.rateLimit;

  const installer = new Installer(core);
  installer.attach(instance);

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

    attach: (other) => installer.attach(other),
    detach: () => installer.detach(),
  };
}
