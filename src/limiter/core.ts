import { Scheduler } from '../scheduling/scheduler.js';
import { Quotas } from './quotas.js';
import type { Settings } from './settings.js';

/** The state of one limiter, which all its instances and fetch functions share. */
export class Core {
  /** Replaced by `update`, so it is read anew at each use. */
  settings: Settings;
  readonly scheduler: Scheduler;
  readonly quotas = new Quotas(() => this.settings);

  constructor(settings: Settings) {
    this.settings = settings;
    this.scheduler = new Scheduler(() => this.settings);
  }
}
