// The methods of a limiter that need neither axios nor fetch.
import { fail, positive, string } from '../model/checks.js';
import { checkCost, checkDelta, checkQuotaKey, select } from '../quota/pricing.js';
import { exceeded, usageOf } from '../quota/usage.js';
import { inspect } from '../scheduling/inspect.js';
import { Core } from './core.js';
import type { RateLimiter } from './limiter.js';
import { notify } from './notices.js';
import type { RateLimitOptions } from './options.js';
import { schedule } from './schedule.js';
import { checkOptions, resolveSettings } from './settings.js';
import type { Entry } from '../quota/ledger.js';

type Methods = Omit<RateLimiter, 'attach' | 'detach' | 'createFetch'>;

export function createCore(options: RateLimitOptions): { core: Core; methods: Methods } {
  checkOptions(options);
  let current = options;
  const core = new Core(resolveSettings(current));
  const { scheduler, charges } = core;
  const { quotas } = charges;

  const getQuota = async (quotaKey: string) =>
    usageOf([await quotas.submit('check', quotas.price([quotaKey], 0)[0]!)]);

  async function report(entries: Entry[]) {
    if (core.settings.onQuotaLow)
      await notify(core.settings, { low: entries.flatMap((entry) => quotas.lowEvents(entry, '')) });
    return usageOf(entries);
  }

  const methods: Methods = {
    getState: (stateKey) => ({ ...inspect(scheduler, core.settings, stateKey), totals: { ...core.totals } }),
    getQuota,

    async consumeQuota(quotaKey, amount) {
      if (amount !== undefined) checkCost(amount, 'amount');
      const { made, denied } = await quotas.charge(quotas.price(keysOf(quotaKey), amount));
      if (denied) throw exceeded(denied);
      return report(made);
    },

    async adjustQuota(quotaKey, delta) {
      checkDelta(delta, 'delta');
      const spends = quotas.price(keysOf(quotaKey), delta, 0);
      const last = charges.lastCharged.get(spends[0]!.quotaKey);
      const [entries] = await Promise.all([
        Promise.all(spends.map((spend) => quotas.submit('adjust', spend))),
        typeof delta === 'object' && scheduler.adjust(delta, last),
      ]);
      return report(entries);
    },

    async setQuotaUsage(quotaKey, used, strategy) {
      checkCost(used, 'used');
      if (strategy !== undefined) string(strategy, 'strategy');
      await quotas.submit('set', select(quotaKey, core.settings.limitsOf(quotaKey), used, strategy));
      return getQuota(quotaKey);
    },

    update(options) {
      checkOptions(options);
      const next = { ...current, ...options };
      if (next.store !== current.store)
        fail('the store in update()', 'the one given at attach', options.store);
      core.settings = resolveSettings(next, core.settings);
      current = next;
      charges.reopen();
      scheduler.wakeAll();
    },

    schedule: (task, options = {}) => schedule(core, task, options),

    async reset(stateKey) {
      if (stateKey !== undefined) string(stateKey, 'the stateKey in reset()');
      await scheduler.reset(stateKey);
    },

    async close() {
      await core.closing.close();
      await scheduler.flush();
    },

    async onQueueBelow(size) {
      positive(size, 'the size in onQueueBelow()');
      return scheduler.whenQueueBelow(size);
    },
  };
  return { core, methods };
}

function keysOf(quotaKey: string | string[]): string[] {
  checkQuotaKey(quotaKey, 'quotaKey');
  return typeof quotaKey === 'string' ? [quotaKey] : [...new Set(quotaKey)];
}
