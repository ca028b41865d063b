import type { AxiosResponse } from 'axios';
import type { Notices } from './interceptors/response.js';
import { Quotas } from './quota/quotas.js';
import type { Settings } from './settings.js';
import { Scheduler } from './throttling/scheduler.js';

/** The state of one limiter, which its request and response interceptors share. */
export class Core {
  /** Replaced by `update`, so it is read anew at each use. */
  settings: Settings;
  readonly scheduler: Scheduler;
  readonly quotas = new Quotas(() => this.settings);
  /** The callbacks owed for each response that is on its way to the response interceptor. */
  readonly owed = new WeakMap<AxiosResponse, Notices>();

  /** `name` says which limiters of a fleet share their declared limits. */
  constructor(settings: Settings, name: string) {
    this.settings = settings;
    this.scheduler = new Scheduler(() => this.settings, name);
  }
}
