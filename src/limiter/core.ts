import type { Totals } from '../scheduling/inspect.js';
import { Scheduler } from '../scheduling/scheduler.js';
import { BackOffs } from './back-offs.js';
import { Charges } from './charges.js';
import { Closing } from './closing.js';
import { Preparations } from './preparations.js';
import { Repeats } from './repeats.js';
import type { Settings } from './settings.js';
import { Writes } from './writes.js';

/** The state of one limiter, which all its instances and fetch functions share. */
export class Core {
  readonly scheduler: Scheduler;
  readonly charges: Charges;
  readonly backOffs: BackOffs;
  readonly writes: Writes;
  readonly repeats: Repeats;
  readonly preparations: Preparations;
  readonly closing = new Closing();
  /** Only exchange.ts adds to them. */
  readonly totals: Totals = { sent: 0, refused: 0, waitedMs: 0 };

  /** The `settings` are replaced by `update`, so they are read anew at each use. */
  constructor(public settings: Settings) {
    const current = () => this.settings;
    const sharing = settings.store && {
      store: settings.store,
      timeoutMs: () => this.settings.storeTimeoutMs,
      onError: (error: Error) => this.settings.onError(error),
    };
    this.scheduler = new Scheduler(current, sharing, {
      hold: (call, now) =>
        this.backOffs.hold(call, now) ??
        this.writes.hold(call) ??
        this.repeats.hold(call, now) ??
        this.charges.hold(call),
      outlook: (call) => this.charges.outlook(call),
      onPermit: (call, isHeld) => this.charges.onPermit(call, isHeld),
    });
    this.charges = new Charges(current, sharing, this.scheduler.queue);
    this.backOffs = new BackOffs(this.scheduler.queue);
    this.writes = new Writes(this.scheduler);
    this.repeats = new Repeats(this.scheduler.queue);
    this.preparations = new Preparations(current, this.scheduler);
  }
}
