// Checks a call against everything that may hold it, and issues a permit when nothing does.
import QuickLRU from 'quick-lru';
import { scale, type Amounts } from '../model/cost.js';
import type { Outcome } from '../model/outcome.js';
import type { ThrottlingAlgorithm } from '../pacing/algorithms.js';
import { holdOf } from '../pacing/decide.js';
import {
  CONCURRENCY,
  DECLARED_ID,
  holdFor,
  longer,
  MAX_BACKOFF_MS,
  PENDING,
  pending,
  type Hold,
} from '../pacing/hold.js';
import { isControlled } from '../pacing/limits/ramp.js';
import { pauseOf } from '../pacing/refusals/controller.js';
import { budgetIds, type Route } from '../pacing/routes.js';
import { WHOLE_KEY, type CallView, type Rules } from '../pacing/state.js';
import type { Call } from './call.js';
import { hostGate, type LimiterCells } from './cells.js';
import type { Wait } from './gates.js';
import type { Key } from './keys.js';
import { alone, type Company } from './lane.js';
import { warnOfWait } from './narration.js';
import { Permit, type Counter } from './permit.js';
import { rejectionOf } from './rejections.js';
import { softHold } from './soft-delay.js';

/** The part of a limiter's settings that scheduling goes by. */
export interface SchedulingSettings {
  rules: { key: Rules; limiter: Rules };
  throttlingAlgorithm: ThrottlingAlgorithm;
  maxConcurrent: number;
  maxPauseMs: number;
  maxQueued: number;
  onThrottling?: unknown;
}

/** What holds a call apart from the others of its route: its back-off, an earlier call to its URL, or its quota. */
export interface OwnHolds {
  /** A hold that names its gate. It throws if the call is to wait no longer. */
  hold: (call: Call, now: number) => Hold | undefined;
  /** The same for a call that has not been made. */
  outlook: (call: Call) => Hold | undefined;
  /** Hears that a call has got a permit, or lost it. */
  onPermit: (call: Call, isHeld: boolean) => void;
}

/** A route that has no limits of its own, and so shows what holds every route. */
const ANY_ROUTE: Route = { name: '/', head: '/', partition: '' };

export class Admission {
  readonly #permits = new Map<Call, Permit>();
  /** Under `maxConcurrent: 1`, the refused call that keeps the one slot until it ends. */
  #keeper?: Call;
  /** `onThrottling` may throw, so calls skip inferred waits until it has returned. */
  #hookLetsWait = false;
  /** Of the hosts that have answered, whether they have never stated a limit. */
  readonly #silentHosts = new QuickLRU<string, boolean>({ maxSize: 1000 });

  constructor(
    private readonly settings: () => SchedulingSettings,
    private readonly cells: LimiterCells,
    private readonly own: OwnHolds,
    /** How many tasks wait that will add to a key's backlog. */
    private readonly tasksOn: (key: Key) => number,
  ) {}

  get permitCount(): number {
    return this.#permits.size;
  }

  get isSerial(): boolean {
    return this.settings().maxConcurrent === 1;
  }

  permitOf(call: Call): Permit | undefined {
    return this.#permits.get(call);
  }

  grant(call: Call, company: Company): void {
    const now = performance.now();
    const view = this.viewOf(call, company, now);
    const counters = this.countersOf(call, view);
    this.#permits.set(call, new Permit(counters, call.facts.forced, now));
    this.own.onPermit(call, true);
  }

  revoke(call: Call): void {
    this.#permits.delete(call);
    this.own.onPermit(call, false);
  }

  renew(call: Call): void {
    void this.#permits.get(call)!.settle(undefined);
    this.#permits.delete(call);
    if (this.isHeld(call, performance.now())) this.revoke(call);
    else this.grant(call, alone(call));
  }

  /** Under `maxConcurrent: 1`, lets nothing overtake a call that is to be sent again. */
  keepSlot(call: Call): void {
    if (!this.isSerial) return;
    call.markUrgent();
    this.#keeper ??= call;
  }

  keepsSlot(call: Call): boolean {
    return this.#keeper === call;
  }

  freeSlot(): void {
    this.#keeper = undefined;
  }

  isHeld(call: Call, now: number): boolean {
    return (
      this.isHeldAside(call, now) ||
      Boolean(this.keyWait(call, alone(call), undefined, now) ?? this.limiterHold(call, now))
    );
  }

  ownHold(call: Call, now: number): Hold | undefined {
    return this.own.hold(call, now);
  }

  /** Whether its own holds would delay or reject it. */
  isHeldAside(call: Call, now: number): boolean {
    try {
      return this.ownHold(call, now) !== undefined;
    } catch {
      return true;
    }
  }

  /** `short` has the limits for which calls ahead of this one wait: a small call may not slip past a large one. */
  keyWait(call: Call, company: Company, short: Map<string, Hold> | undefined, now: number): Wait | undefined {
    const { rules, throttlingAlgorithm } = this.settings();
    const { key, route } = call;
    const { cell } = key;
    const view = this.viewOf(call, company, now);
    const hostCell = this.#hostCell(call);
    const onKey = cell.hold(view, rules.key, now);
    const onHost = hostCell?.hold({ ...view, route: ANY_ROUTE }, rules.limiter, now);
    if (onHost && longer(onKey, onHost) === onHost)
      return { hold: onHost, gate: hostGate(call.facts.url.host), cell: hostCell };

    let hold = onKey;
    if (hold?.id) short?.set(`${key.id} ${hold.id}`, hold);
    if (short?.size && (call.amounts ?? cell.state.routes[route.name]))
      for (const id of [DECLARED_ID, ...budgetIds(cell.state, route)]) hold ??= short.get(`${key.id} ${id}`);
    if (rules.key.paced) hold ??= softHold(throttlingAlgorithm, call, now);
    if (!hold) return undefined;

    // A key has few routes, but any number of partitions. Those that the whole key holds wait in turn.
    const anyCall = { ...view, route: ANY_ROUTE, refused: undefined };
    const onAll = route.partition === undefined ? undefined : cell.hold(anyCall, rules.key, now);
    if (onAll) return { hold: { ...hold, recheckMs: onAll.recheckMs }, gate: key.id, cell };
    return { hold, gate: partitionGate(call), cell, wakesAll: true };
  }

  /** The gates that a call's arrival or its end concerns. */
  gatesOf(call: Call): string[] {
    return [partitionGate(call), call.key.id, hostGate(call.facts.url.host)];
  }

  /** What holds a call at the limiter, and so holds every call. */
  limiterHold({ amounts, isUrgent }: Partial<Call>, now: number): Hold | undefined {
    const { rules, maxConcurrent } = this.settings();
    const hasLimits = rules.limiter.limits.length > 0;
    const hold = hasLimits ? this.cells.whole.hold(plainView(amounts), rules.limiter, now) : undefined;
    if (this.#permits.size + (this.#keeper && !isUrgent ? 1 : 0) < maxConcurrent) return hold;
    // The timer keeps the process alive, which an unread stream that holds a slot may not.
    return longer(hold, holdFor(CONCURRENCY, 0, { recheckMs: MAX_BACKOFF_MS, local: true }));
  }

  watchLimiter(hold: Hold | undefined): void {
    this.cells.whole.watch?.(hold?.local ? undefined : hold);
  }

  /** Throws if a wait is known not to be worth starting, and warns of a long one. */
  checkWait(call: Call, hold: Hold, now: number, since = call.arrivedAt): void {
    const { maxPauseMs, onThrottling } = this.settings();
    const error = rejectionOf(call, hold, maxPauseMs, now);
    if (error) throw error;
    if (!onThrottling) warnOfWait(call.key, hold, now - since);
  }

  /** Whether a call would be rejected as soon as it began to wait. */
  isDoomed(call: Call): boolean {
    const now = performance.now();
    try {
      const hold = this.ownHold(call, now) ?? this.keyWait(call, alone(call), undefined, now)?.hold;
      return Boolean(hold && rejectionOf(call, hold, this.settings().maxPauseMs, now));
    } catch {
      return true;
    }
  }

  /** What would hold a call that has not been made, were there `ahead` others like it to go first. */
  holdBehind(call: Call, ahead: number, company: Company, now: number): Hold | undefined {
    const view = { ...this.viewOf(call, company, now), patienceMs: call.facts.maxWaitMs };
    if (this.#permits.size + ahead >= this.settings().maxConcurrent) return pending();
    // A pause or a learned rate times one call at a time.
    if (ahead && isControlled(call.key.cell.state, view)) return pending();
    return this.countersOf(call, { ...view, ...scale(view, ahead + 1) })
      .map(({ cell, view, rules }) => cell.hold(view, rules, now))
      .reduce(longer, this.own.outlook(call));
  }

  /** Refreshes, from the store, each state that a call is counted in. */
  refresh(call: Call): void {
    for (const { cell } of this.countersOf(call, plainView())) cell.refresh?.();
  }

  /** The paused scope that a call would test by going, where another call may go in its place. */
  pausedScope({ key, route }: Call): string | undefined {
    const { scopes } = key.cell.state;
    return [WHOLE_KEY, route.name].find((name) => !this.isSerial && scopes[name] && pauseOf(scopes[name]));
  }

  /** Whether `onThrottling` has yet to hear of a call. */
  mustTell(call: Call): boolean {
    return !call.isTold && this.settings().onThrottling !== undefined;
  }

  noteHook(hasReturned: boolean): void {
    this.#hookLetsWait = hasReturned;
  }

  noteAnswer(host: string, { limits, refusal }: Outcome): void {
    // A bare refusal may be a gateway's, in front of a server that does state its limit.
    if (refusal && !limits.length) return;
    if (this.#silentHosts.get(host) !== false) this.#silentHosts.set(host, !limits.length);
  }

  /** How the server's limits would throttle a call, were they enforced. */
  advice(call: Call, now: number): Hold | undefined {
    const { rules, throttlingAlgorithm } = this.settings();
    const { cell } = call.key;
    const enforced = { ...rules.key, paced: true, limits: [] };
    const hold = holdOf(cell.state, this.viewOf(call, alone(call), now), enforced, cell.time(now));
    return hold?.reason === PENDING ? undefined : (hold ?? softHold(throttlingAlgorithm, call, now));
  }

  /** Where a call is counted, its key first. */
  countersOf(call: Call, view: CallView): Counter[] {
    const { rules } = this.settings();
    const counters = [{ cell: call.key.cell, rules: rules.key, view }];
    if (rules.limiter.limits.length)
      for (const cell of [this.#hostCell(call) ?? [], this.cells.whole].flat())
        counters.push({ cell, rules: rules.limiter, view: { ...view, route: ANY_ROUTE } });
    return counters;
  }

  viewOf(call: Call, { backlog, ramped, untriedAt }: Company, now: number): CallView {
    const tasks = this.tasksOn(call.key);
    return {
      count: 1,
      amounts: call.amounts,
      route: call.route,
      vendor: call.vendor?.name,
      waitedMs: now - call.arrivedAt,
      patienceMs: this.mustTell(call) && !this.#hookLetsWait ? 0 : call.facts.maxWaitMs,
      backlog: backlog + tasks,
      ramped,
      untriedMs: untriedAt === undefined ? undefined : now - untriedAt,
      hostIsSilent: this.#silentHosts.get(call.facts.url.host),
      refused: call.refused,
    };
  }

  #hostCell({ facts }: Call) {
    return this.settings().rules.limiter.limits.length ? this.cells.ofHost(facts.url.host) : undefined;
  }
}

const partitionGate = ({ key, route }: Call) => `${key.id} @${route.partition ?? ''}`;

/** A call of which only the cost and the route matter. */
export const plainView = (amounts?: Amounts, route = ANY_ROUTE): CallView => ({
  count: 1,
  amounts,
  route,
  waitedMs: 0,
  patienceMs: 0,
  backlog: 1,
});
