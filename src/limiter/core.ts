import QuickLRU from 'quick-lru';
import type { Job } from '../scheduling/job.js';
import { Scheduler } from '../scheduling/scheduler.js';
import { localAccounts, storedAccounts } from '../sharing/accounts.js';
import { Overruns } from './overruns.js';
import { Preparations } from './preparations.js';
import { Quotas } from './quotas.js';
import { Repeats } from './repeats.js';
import type { Settings } from './settings.js';
import { Writes } from './writes.js';

/** The state of one limiter, which all its instances and fetch functions share. */
export class Core {
  /** Replaced by `update`, so it is read anew at each use. */
  settings: Settings;
  readonly scheduler: Scheduler;
  readonly quotas: Quotas;
  readonly overruns = new Overruns();
  readonly writes = new Writes();
  readonly repeats = new Repeats();
  readonly preparations: Preparations;
  /** Where each quota's latest call went, which is where `adjustQuota` corrects the declared limits. */
  readonly lastCharged = new QuickLRU<string, { stateKey: string; host: Job['host'] }>({ maxSize: 5000 });

  constructor(settings: Settings) {
    this.settings = settings;
    const sharing = settings.store && {
      store: settings.store,
      timeoutMs: () => this.settings.storeTimeoutMs,
      onError: (error: Error) => this.settings.onError(error),
    };
    this.scheduler = new Scheduler(() => this.settings, sharing);
    this.quotas = new Quotas(() => this.settings, sharing ? storedAccounts(sharing) : localAccounts());
    this.preparations = new Preparations(this.scheduler);
  }
}
