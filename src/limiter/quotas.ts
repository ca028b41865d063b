import QuickLRU from 'quick-lru';
import { add } from '../model/cost.js';
import { limitInfo } from '../model/info.js';
import type { Counter, Entry } from '../quota/ledger.js';
import { amountFor, price, refusedAmount, shareOf, type Cost, type Spend } from '../quota/pricing.js';
import { limitUsage } from '../quota/usage.js';
import { localAccounts, storedAccounts, type Accounts } from '../sharing/accounts.js';
import type { Sharing } from '../sharing/stored-cell.js';
import type { QuotaLowEvent } from './options.js';
import type { Settings } from './settings.js';

/** What came of charging a call: the entries that were made, or else the one that could not be. */
export interface Charge {
  made: Entry[];
  denied?: Entry;
}

/** The call quotas of one limiter. */
export class Quotas {
  readonly #accounts: Accounts;
  /** The period in which each limit was last seen low. */
  readonly #lowIn = new QuickLRU<string, string>({ maxSize: 50_000 });

  /** `onEntry` hears of each entry once it has been carried out. */
  constructor(
    private readonly settings: () => Settings,
    sharing: Sharing | undefined,
    private readonly onEntry: (entry: Entry) => void,
  ) {
    this.#accounts = sharing ? storedAccounts(sharing) : localAccounts();
  }

  price(quotaKeys: string[], cost: Cost | undefined, calls = 1): Spend[] {
    const { limitsOf } = this.settings();
    return price(
      quotaKeys.map((quotaKey) => ({ quotaKey, limits: limitsOf(quotaKey) })),
      cost,
      calls,
    );
  }

  async submit(
    kind: Entry['kind'],
    { quotaKey, limits, amounts }: Spend,
    charged?: Counter[],
  ): Promise<Entry> {
    const entry = await this.#accounts.submit({
      kind,
      quotaKey,
      limits,
      amounts,
      charged,
      counters: [],
      short: [],
    });
    this.onEntry(entry);
    return entry;
  }

  /** The first of the quotas that could not cover its part, if any. */
  async check(spends: Spend[]): Promise<Entry | undefined> {
    const entries = await Promise.all(spends.map((spend) => this.submit('check', spend)));
    return entries.find(({ short }) => short.length);
  }

  /**
   * Charges all of the quotas or none. They may be on different nodes of a store, so they are charged in
   * turn and refunded on a denial. The smallest goes first, so that a tenant's denial never touches a shared quota.
   */
  async charge(spends: Spend[]): Promise<Charge> {
    const made: Entry[] = [];
    try {
      let denied = spends.length > 1 ? await this.check(spends) : undefined;
      for (const spend of denied ? [] : spends.toSorted(byChargingOrder)) {
        const entry = await this.submit('charge', spend);
        if (entry.short.length) denied = entry;
        if (denied) break;
        made.push(entry);
      }
      if (!denied) return { made };
      await this.correct(made, 0);
      return { made: [], denied };
    } catch (error) {
      void this.correct(made, 0);
      throw error;
    }
  }

  /** Replaces what was charged by the true cost, in the units that it names and the period that was charged. It never rejects. */
  async correct(made: Entry[], cost: Cost | 'refused'): Promise<Entry[]> {
    const corrected = made.map(async (entry) => {
      const truth = entry.limits.map((limit, index) => {
        const charged = entry.amounts[index]!;
        return cost === 'refused' ? refusedAmount(limit, charged) : (amountFor(limit, cost, 0) ?? charged);
      });
      const amounts = truth.map((amount, index) => add(amount, -entry.amounts[index]!));
      if (!amounts.some(Boolean)) return entry;
      try {
        return { ...(await this.submit('adjust', { ...entry, amounts }, entry.counters)), amounts: truth };
      } catch (error) {
        this.settings().onError(error);
        return entry;
      }
    });
    return Promise.all(corrected);
  }

  /** An event for each limit that an entry has left below the threshold, if anyone listens. */
  lowEvents(entry: Entry, requestUri: string): QuotaLowEvent[] {
    const { onQuotaLow, quotaLowThreshold: threshold } = this.settings();
    if (!onQuotaLow) return [];
    return entry.counters.flatMap(({ id, windowKey }, index) => {
      const { remaining, maxCount, unit, resetAt } = limitUsage(entry, index);
      const name = `${id} ${entry.quotaKey}`;
      const remainingPercentage = remaining / maxCount;
      if (!(remainingPercentage < threshold)) {
        this.#lowIn.delete(name);
        return [];
      }
      const crossed = this.#lowIn.get(name) !== windowKey;
      this.#lowIn.set(name, windowKey);
      const resetSeconds = resetAt && Math.max(0, resetAt.getTime() - Date.now()) / 1000;
      const rateLimitInfo = limitInfo(
        { policyName: entry.quotaKey, quota: maxCount, quotaUnit: unit, resetSeconds },
        remaining,
      );
      return { rateLimitInfo, requestUri, remainingPercentage, threshold, source: 'quota' as const, crossed };
    });
  }
}

const isRefundable = ({ limits }: Spend) => Number(limits.every(({ additive }) => additive));

/** What cannot be refunded goes last. */
const byChargingOrder = (a: Spend, b: Spend) => isRefundable(b) - isRefundable(a) || shareOf(b) - shareOf(a);
