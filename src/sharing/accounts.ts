// Where the counters of each quota key are kept: in memory, or in a store.
import QuickLRU from 'quick-lru';
import { enter, keepUntil, type Counter, type Entry } from '../quota/ledger.js';
import { ExpiringMap } from '../util/expiring-map.js';
import { StoredAccount } from './stored-account.js';
import type { Sharing } from './stored-cell.js';

export interface Accounts {
  /** Carries out an entry and returns it. */
  submit(entry: Entry): Entry | Promise<Entry>;
}

/** Counts that are known to us alone, and so are kept until their periods are over. */
export function localAccounts(): Accounts {
  const accounts = new ExpiringMap<Counter[]>((counters) => keepUntil(counters) < Date.now());
  return {
    submit(entry) {
      const known = accounts.get(entry.quotaKey);
      const counters = known ?? [];
      if (enter(counters, entry, Date.now()) && !known) accounts.set(entry.quotaKey, counters);
      return entry;
    },
  };
}

/** The store has the counts, so only the accounts in recent use are kept. */
export function storedAccounts(sharing: Sharing): Accounts {
  const accounts = new QuickLRU<string, StoredAccount>({ maxSize: 5000 });
  /** Since when the store has done nothing but fail, whichever account asked. */
  const outage = {};
  return {
    submit(entry) {
      let account = accounts.get(entry.quotaKey);
      if (!account)
        accounts.set(entry.quotaKey, (account = new StoredAccount(sharing.store, entry.quotaKey, outage)));
      return account.submit(entry, sharing.timeoutMs());
    },
  };
}
