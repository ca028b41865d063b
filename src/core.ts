import type { AxiosResponse } from 'axios';
import type { Notices } from './interceptors/response.js';
import type { Quotas } from './quota/quotas.js';
import type { Settings } from './settings.js';
import type { Scheduler } from './throttling/scheduler.js';

/** The state of one limiter, which its request and response interceptors share. */
export interface Core {
  settings: Settings;
  scheduler: Scheduler;
  quotas: Quotas;
  /** The callbacks owed for each response that is on its way to the response interceptor. */
  owed: WeakMap<AxiosResponse, Notices>;
}
