// Puts a job to all that may hold it: the cells that it is counted in, the soft delay and `maxConcurrent`.
import QuickLRU from 'quick-lru';
import type { Amounts } from '../model/cost.js';
import type { Outcome } from '../model/outcome.js';
import type { ThrottlingAlgorithm } from '../pacing/algorithms.js';
import { holdOf } from '../pacing/decide.js';
import {
  CONCURRENCY,
  DECLARED_ID,
  holdFor,
  longer,
  MAX_BACKOFF_MS,
  PAUSED,
  PENDING,
  type Hold,
} from '../pacing/hold.js';
import { adjust } from '../pacing/limits/declared.js';
import { budgetIds, type Route } from '../pacing/routes.js';
import { createState, type Call, type Rules } from '../pacing/state.js';
import { LocalCell, type Cell } from '../sharing/cell.js';
import { withUnnamedLimits } from '../sharing/pacing-format-1.js';
import { StoredCell, type Sharing } from '../sharing/stored-cell.js';
import { alone, type Company, type Job } from './job.js';
import type { Key } from './key.js';
import { Permit } from './permit.js';
import { softHold } from './soft-delay.js';

/** The part of a limiter's settings that admission goes by. */
export interface AdmissionSettings {
  rules: { key: Rules; limiter: Rules };
  throttlingAlgorithm: ThrottlingAlgorithm;
  maxConcurrent: number;
}

/** The limiter's own cells count declared limits and nothing else, so all routes look alike to them. */
const ANY_ROUTE: Route = { name: '/', head: '/' };

export class Admission {
  /** The permits that are out. */
  permits = 0;
  /** Under `maxConcurrent: 1`, the refused job that keeps the one slot until it ends. */
  keeper?: Job;
  /** Whether `onThrottling` lets calls wait. Until it is known to, none that it has yet to hear of is held on a guess. */
  hookWaits = false;
  /** Where the limiter's own limits are counted. */
  wholeCell: Cell = new LocalCell(createState());
  /** A limiter with a store and no name shares its limits by each request's host. */
  #hostCells?: QuickLRU<string, Cell>;
  #named = false;
  /** Of the hosts that have answered, whether they have never stated a limit. */
  readonly #silentHosts = new QuickLRU<string, boolean>({ maxSize: 1000 });
  readonly #settings: () => AdmissionSettings;
  readonly #sharing?: Sharing;
  readonly #onChange: () => void;

  constructor(settings: () => AdmissionSettings, sharing: Sharing | undefined, onChange: () => void) {
    this.#settings = settings;
    this.#sharing = sharing;
    this.#onChange = onChange;
    if (sharing) this.#hostCells = new QuickLRU({ maxSize: 1000 });
  }

  get isByHost(): boolean {
    return this.#hostCells !== undefined;
  }

  /** Says which limiters of a fleet share the limiter's own limits. Only the first instance does so, and only before any call. */
  name(name: string | undefined): void {
    const isFirst = !this.#named && !this.#hostCells?.size;
    this.#named = true;
    if (!this.#sharing || !isFirst || name === undefined) return;
    this.#hostCells = undefined;
    this.wholeCell = new StoredCell(`limits:${name}`, this.#sharing, this.#onChange);
  }

  /** `short` has the limits for which calls in other lanes wait: a small call may not slip past a large one. */
  keyHold(job: Job, company: Company, short: Map<string, Hold> | undefined, now: number): Hold | undefined {
    const { rules, throttlingAlgorithm } = this.#settings();
    const { cell } = job.key;
    const time = cell.time(now);
    if (job.repeats && time < job.repeats.testAt)
      return holdFor(PAUSED, job.repeats.until - time, {
        recheckMs: job.repeats.testAt - time,
        stated: true,
      });
    const call = this.#callOf(job, company, now);
    let hold = longer(
      cell.hold(call, rules.key, now),
      this.hostCell(job.host)?.hold(anyRoute(call), rules.limiter, now),
    );
    if (short?.size && (job.amounts ?? cell.state.routes[job.route.name]))
      for (const id of [DECLARED_ID, ...budgetIds(cell.state, job.route)]) hold ??= short.get(id);
    return hold ?? (rules.key.paced ? softHold(throttlingAlgorithm, job, now) : undefined);
  }

  limiterHold(job: Partial<Pick<Job, 'amounts' | 'priority'>>, now: number): Hold | undefined {
    const { rules, maxConcurrent } = this.#settings();
    const hold = rules.limiter.limits.length
      ? this.wholeCell.hold(plainCall(job.amounts), rules.limiter, now)
      : undefined;
    const kept = this.keeper && job.priority !== Infinity ? 1 : 0;
    // The timer keeps the process alive, which an unread stream that holds a slot may not.
    return this.permits + kept < maxConcurrent
      ? hold
      : longer(hold, holdFor(CONCURRENCY, 0, { recheckMs: MAX_BACKOFF_MS, local: true }));
  }

  /** How the server's limits would throttle a job, were they enforced. */
  advice(job: Job, now: number): Hold | undefined {
    const { rules, throttlingAlgorithm } = this.#settings();
    const { cell } = job.key;
    const hold = holdOf(
      cell.state,
      this.#callOf(job, alone(job), now),
      { ...rules.key, paced: true, limits: [] },
      cell.time(now),
    );
    return hold?.reason === PENDING ? undefined : (hold ?? softHold(throttlingAlgorithm, job, now));
  }

  take(job: Job, company: Company, now: number): Permit {
    const call = this.#callOf(job, company, now);
    const claims = this.cellsOf(job.key, job.host).map(([cell, rules]) =>
      Object.assign(cell.reserve(rules.learns ? call : anyRoute(call), rules, now, job.forced), {
        cell,
        rules,
      }),
    );
    this.permits++;
    return new Permit(job, now, claims);
  }

  /** Corrects the declared limits that count these units. */
  async adjust(deltas: Amounts, key: Key | undefined, host: string | undefined): Promise<void> {
    const now = performance.now();
    const cells = this.cellsOf(key, host).filter(([, { limits }]) => limits.length);
    await Promise.all(
      cells.map(async ([cell, rules]) =>
        cell.apply((state, now) => adjust(state, deltas, rules, now), now, true),
      ),
    );
  }

  /** The cells that a call is counted in, its key's first. */
  cellsOf(key: Key | undefined, host: string | undefined): [Cell, Rules][] {
    const { rules } = this.#settings();
    const cells: [Cell, Rules][] = key ? [[key.cell, rules.key]] : [];
    const hostCell = host === undefined ? undefined : this.hostCell(host);
    if (hostCell) cells.push([hostCell, rules.limiter]);
    if (rules.limiter.limits.length) cells.push([this.wholeCell, rules.limiter]);
    return cells;
  }

  hostCell(host: string): Cell | undefined {
    if (!this.#hostCells || !this.#settings().rules.limiter.limits.length) return undefined;
    if (!this.#hostCells.has(host)) {
      const sharing = { ...this.#sharing!, store: withUnnamedLimits(this.#sharing!.store) };
      this.#hostCells.set(host, new StoredCell(`limits:${host}`, sharing, this.#onChange));
    }
    return this.#hostCells.get(host);
  }

  /** Notes an answer from a host. */
  hear(host: string, { limits, refusal }: Outcome): void {
    // A bare refusal may be a gateway's, in front of a server that does state its limit.
    if (refusal && !limits.length) return;
    const wasSilent = this.#silentHosts.get(host) ?? true;
    this.#silentHosts.set(host, wasSilent && !limits.length);
  }

  #callOf(job: Job, { backlog, ramped, untriedAt }: Company, now: number): Call {
    const { amounts, route, arrivedAt, maxWaitMs, untold, refused } = job;
    return {
      count: 1,
      amounts,
      route,
      waitedMs: now - arrivedAt,
      patienceMs: untold && !this.hookWaits ? 0 : maxWaitMs,
      backlog,
      ramped,
      untriedMs: untriedAt === undefined ? undefined : now - untriedAt,
      hostIsSilent: this.#silentHosts.get(job.host),
      refused,
    };
  }
}

const anyRoute = (call: Call): Call => ({ ...call, route: ANY_ROUTE });

/** A call of which only the cost and the route matter. */
export const plainCall = (amounts?: Amounts, route = ANY_ROUTE): Call => ({
  count: 1,
  amounts,
  route,
  waitedMs: 0,
  patienceMs: 0,
  backlog: 1,
});
