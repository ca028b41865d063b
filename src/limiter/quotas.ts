import { amount, fail, recordOf } from '../model/checks.js';
import { amountOf, type Amounts } from '../model/cost.js';
import { limitInfo } from '../model/info.js';
import type { QuotaLowEvent } from './options.js';
import type { Settings } from './settings.js';
import { LocalAccount, type Account } from '../sharing/account.js';
import type { Counter, Entry } from '../quota/ledger.js';
import type { Limit } from '../quota/limits.js';
import { StoredAccount } from '../sharing/stored-account.js';
import { limitUsage } from '../quota/usage.js';

/** What a call takes from each limit of a quota. */
export interface Spend {
  quotaKey: string;
  limits: Limit[];
  amounts: number[];
}

const checkAmounts = recordOf(amount);

export function checkCost(cost: unknown, name: string): void {
  if (typeof cost === 'object') checkAmounts(cost, name);
  else amount(cost, name);
}

/** The call quotas of one limiter. */
export class Quotas {
  readonly #accounts = new Map<string, Account>();
  /** The period in which each limit was last seen low. */
  readonly #lowIn = new Map<string, string>();
  readonly #settings: () => Settings;

  constructor(settings: () => Settings) {
    this.#settings = settings;
  }

  /** A number is taken from every limit; amounts by unit, from the limits of those units. */
  price(quotaKey: string, cost?: number | Amounts): Spend {
    const { quotas } = this.#settings();
    const limits =
      quotas.get(quotaKey) ??
      fail('quotaKey', `a key of quotaLimits (${[...quotas.keys()].slice(0, 20).join(', ')})`, quotaKey);
    const amounts: number[] = [];
    let counted = false;
    for (const { unit } of limits) {
      const amount = typeof cost === 'number' ? cost : amountOf({ count: 1, amounts: cost }, unit);
      amounts.push(amount ?? 0);
      counted ||= amount !== undefined;
    }
    // A call that would count against nothing is a mistake, and must not mean unlimited.
    if (!counted) fail(`quotaCost for quota "${quotaKey}"`, `a number or { ${limits[0]!.unit}: n }`, cost);
    return { quotaKey, limits, amounts };
  }

  /** The limits that `setQuotaUsage` names, with their new counts. */
  select(quotaKey: string, used: number | Amounts, strategy?: string): Spend {
    const limits = this.price(quotaKey, 0).limits.filter(
      (limit) =>
        (typeof used === 'number' || Object.hasOwn(used, limit.unit)) &&
        (!strategy || strategy.toLowerCase() === limit.strategy.name.toLowerCase()),
    );
    if (!limits.length)
      fail(
        'the unit and strategy in setQuotaUsage()',
        `those of a limit of "${quotaKey}"`,
        strategy ?? Object.keys(used).join(),
      );
    return {
      quotaKey,
      limits,
      amounts: limits.map(({ unit }) => (typeof used === 'number' ? used : used[unit]!)),
    };
  }

  submit(
    kind: Entry['kind'],
    { quotaKey, limits, amounts }: Spend,
    charged?: Counter[],
  ): Entry | Promise<Entry> {
    const { store, storeTimeoutMs } = this.#settings();
    let account = this.#accounts.get(quotaKey);
    if (!account)
      this.#accounts.set(
        quotaKey,
        (account = store ? new StoredAccount(store, quotaKey) : new LocalAccount()),
      );
    return account.submit({ kind, limits, amounts, charged, counters: [], short: [] }, storeTimeoutMs);
  }

  /** Takes back the charge for a call that was not sent after all. */
  async refund(spend: Spend, charge: Entry | Promise<Entry>): Promise<void> {
    const made = await Promise.resolve(charge).catch(() => undefined);
    try {
      if (made && !made.short.length) await this.submit('refund', spend, made.counters);
    } catch (error) {
      this.#settings().onError(error);
    }
  }

  /** An event for each limit that a charge has left below the threshold, if anyone listens. */
  lowEvents(quotaKey: string, charge: Entry, requestUri: string): QuotaLowEvent[] {
    const { onQuotaLow, quotaLowThreshold: threshold } = this.#settings();
    if (!onQuotaLow) return [];
    return charge.counters.flatMap(({ id, windowKey }, index) => {
      const { remaining, maxCount, unit, resetAt } = limitUsage(charge, index);
      const name = `${id} ${quotaKey}`;
      const remainingPercentage = remaining / maxCount;
      if (!(remainingPercentage < threshold)) {
        this.#lowIn.delete(name);
        return [];
      }
      const crossed = this.#lowIn.get(name) !== windowKey;
      this.#lowIn.set(name, windowKey);
      const resetSeconds = resetAt && Math.max(0, resetAt.getTime() - Date.now()) / 1000;
      const rateLimitInfo = limitInfo(
        { policyName: quotaKey, quota: maxCount, quotaUnit: unit, resetSeconds },
        remaining,
      );
      return { rateLimitInfo, requestUri, remainingPercentage, threshold, source: 'quota' as const, crossed };
    });
  }
}
