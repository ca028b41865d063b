// What each call takes from its quotas, and its wait while they cannot cover it.
import QuickLRU from 'quick-lru';
import { holdFor, MAX_BACKOFF_MS, PENDING, QUOTA, type Hold } from '../pacing/hold.js';
import type { Entry } from '../quota/ledger.js';
import { shareOf, type Cost, type Spend } from '../quota/pricing.js';
import { exceeded, isEmptied, retryTime, roomAfter } from '../quota/usage.js';
import type { Call } from '../scheduling/call.js';
import type { Queue } from '../scheduling/queue.js';
import type { Sharing } from '../sharing/stored-cell.js';
import { ExpiringMap } from '../util/expiring-map.js';
import { Ranked } from '../util/ranked.js';
import { Quotas } from './quotas.js';
import type { Settings } from './settings.js';

/** What is known of a quota is kept for this long after its last use or its reset. */
const KEEP_MS = 600_000;
/** Another worker's refund wakes no one here, so where there are true costs a store is asked again at doubling intervals, from this one. */
const LOOK_MS = 1000;

/** How one quota stands for the calls of this process. Times are epoch milliseconds. */
class Standing {
  /** Set from a denial until a refund: when the quota resets, and when a call may try it again. */
  closed?: { since: number; resetAt: number; tryAt: number };
  /** Of the calls that it has held, the one that has gone to be charged. There may be room for only one. */
  trying?: Call;
  /** The calls whose true cost is still to come, and how many the quota would bear if each cost as much as the last. */
  readonly open = new Set<Call>();
  room = Infinity;
  /** The calls that wait for something else, largest first. */
  readonly queued = new Ranked<Call, Spend>((a, b) => shareOf(b) - shareOf(a));
  usedAt = 0;

  constructor(readonly gate: string) {}

  get isIdle(): boolean {
    const isUsed = this.trying !== undefined || this.open.size > 0 || this.queued.size > 0;
    return !isUsed && Math.max(this.usedAt, this.closed?.resetAt ?? 0) < Date.now() - KEEP_MS;
  }
}

export class Charges {
  readonly quotas: Quotas;
  /** Where each quota's latest call went, which is where `adjustQuota` corrects the declared limits. */
  readonly lastCharged = new QuickLRU<string, { stateKey: string; host: string }>({ maxSize: 5000 });
  readonly #standings = new ExpiringMap<Standing>(({ isIdle }) => isIdle);
  /** The quota that has last held each call, and what its present attempt has been charged. */
  readonly #heldBy = new WeakMap<Call, string>();
  readonly #made = new WeakMap<Call, Promise<Entry[]>>();

  constructor(
    private readonly settings: () => Settings,
    sharing: Sharing | undefined,
    private readonly queue: Queue,
  ) {
    this.quotas = new Quotas(settings, sharing, (entry) => this.#hear(entry));
  }

  hold(call: Call): Hold | undefined {
    for (const quotaKey of call.facts.quotaKeys) {
      const standing = this.#standings.get(quotaKey);
      if (!standing) continue;
      const { closed, trying, open, room, gate } = standing;
      if (open.size >= room) {
        this.#heldBy.set(call, quotaKey);
        return holdFor(QUOTA, 0, { recheckMs: MAX_BACKOFF_MS, gate });
      }
      if (this.#heldBy.get(call) !== quotaKey || trying === call) continue;
      const now = Date.now();
      if (closed && now < closed.tryAt)
        return holdFor(QUOTA, closed.resetAt - now, { recheckMs: closed.tryAt - now, gate });
      if (trying) return holdFor(PENDING, 0, { gate });
    }
    return undefined;
  }

  /** What a call that has not been made would wait for. */
  outlook({ facts }: Call): Hold | undefined {
    const now = Date.now();
    const closed = facts.quotaKeys
      .map((quotaKey) => this.#standings.get(quotaKey)?.closed)
      .find((closed) => closed && now < closed.tryAt);
    return closed && holdFor(QUOTA, closed.resetAt - now, { recheckMs: closed.tryAt - now });
  }

  onPermit(call: Call, isHeld: boolean): void {
    const quotaKey = this.#heldBy.get(call);
    if (quotaKey === undefined) return;
    const standing = this.#standingOf(quotaKey);
    if (isHeld) standing.trying = call;
    else if (standing.trying === call) {
      standing.trying = undefined;
      this.queue.wake(standing.gate);
    }
  }

  /** Before a call waits: throws if a quota cannot cover it, or has it wait for that. One that is doomed later is taken out of the queue. */
  async check(call: Call): Promise<void> {
    if (this.#heldBy.has(call)) return;
    const spends = this.#price(call);
    const denied = await this.quotas.check(spends);
    if (denied) this.#deny(call, denied);
    else if (call.key.calls.has(call))
      for (const spend of spends) this.#standingOf(spend.quotaKey).queued.set(call, spend);
  }

  /** Charges a call that has its permit. False if it has to wait instead. Either way it needs a `correct`. */
  async charge(call: Call): Promise<boolean> {
    const { quotaKeys, forced, url } = call.facts;
    const { actualCost, limits } = this.settings();
    if (!forced && this.hold(call)) return false;
    this.leave(call);
    if (actualCost && !forced) for (const quotaKey of quotaKeys) this.#standingOf(quotaKey).open.add(call);
    const charging = this.quotas.charge(this.#price(call));
    this.#made.set(
      call,
      charging.then(({ made }) => made).catch(() => []),
    );
    const { denied } = await charging;
    if (denied) {
      this.#deny(call, denied);
      return false;
    }
    this.onPermit(call, false);
    this.#heldBy.delete(call);
    if (limits)
      for (const key of quotaKeys) this.lastCharged.set(key, { stateKey: call.key.name, host: url.host });
    return true;
  }

  /** Replaces the charge of an attempt by its cost, if there is one. Only a true cost says what others will cost. It never rejects. */
  async correct(call: Call, cost: Cost | 'refused' | undefined, isTrueCost = false): Promise<Entry[]> {
    const charging = this.#made.get(call);
    this.#made.delete(call);
    const made = (await charging) ?? [];
    const corrected = cost === undefined ? made : await this.quotas.correct(made, cost);
    for (const quotaKey of call.facts.quotaKeys) {
      const standing = this.#standings.get(quotaKey);
      if (!standing?.open.delete(call)) continue;
      const index = made.findIndex((entry) => entry.quotaKey === quotaKey);
      if (isTrueCost) standing.room = roomAfter(made[index]!, corrected[index]!, standing.open.size);
      this.queue.wake(standing.gate);
    }
    return corrected;
  }

  leave(call: Call): void {
    for (const quotaKey of call.facts.quotaKeys) this.#standings.get(quotaKey)?.queued.delete(call);
  }

  /** Has every call that waits for a reset try again, after a change of limits. */
  reopen(): void {
    for (const standing of this.#standings.values()) standing.closed = undefined;
  }

  /** The limits may have changed since the call arrived. */
  #price({ facts }: Call): Spend[] {
    return this.quotas.price(facts.quotaKeys, facts.cost);
  }

  #deny(call: Call, entry: Entry): void {
    if (call.facts.forced || !retryTime(entry)) throw exceeded(entry);
    this.onPermit(call, false);
    this.#heldBy.set(call, entry.quotaKey);
  }

  /** Follows the counts, in the order in which they changed. */
  #hear(entry: Entry): void {
    const { kind, quotaKey, amounts, short } = entry;
    const resetAt = short.length ? retryTime(entry) : undefined;
    const standing = resetAt ? this.#standingOf(quotaKey) : this.#standings.get(quotaKey);
    if (!standing) return;
    if (resetAt) {
      const now = Date.now();
      const since = standing.closed?.resetAt === resetAt ? standing.closed.since : now;
      const { store, actualCost } = this.settings();
      const lookAt = store && actualCost ? now + Math.max(LOOK_MS, now - since) : Infinity;
      standing.closed = { since, resetAt, tryAt: Math.min(resetAt, lookAt) };
    } else if (kind === 'set' || amounts.some((amount) => amount < 0)) {
      standing.closed = undefined;
      this.queue.wake(standing.gate);
    }
    if (kind === 'check' || short.length) return;
    for (let largest; (largest = standing.queued.first());) {
      if (!isEmptied({ ...entry, amounts: largest.rank.amounts })) return;
      standing.queued.delete(largest.item);
      this.queue.remove(largest.item);
    }
  }

  #standingOf(quotaKey: string): Standing {
    let standing = this.#standings.get(quotaKey);
    if (!standing) this.#standings.set(quotaKey, (standing = new Standing(`quota ${quotaKey}`)));
    standing.usedAt = Date.now();
    return standing;
  }
}
