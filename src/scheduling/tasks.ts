// Starts users' tasks as their calls can go. Nothing ties a call to its task, so each task is expected to
// make one call, soon, like the call that last followed the start of a task.
import { lookAgainMs, pending, type Hold } from '../pacing/hold.js';
import { Alarm } from '../util/alarm.js';
import { Ranked } from '../util/ranked.js';
import type { Admission } from './admission.js';
import { Call } from './call.js';
import type { Key, Keys } from './keys.js';
import type { Queue } from './queue.js';
import { byRank, Rounds, type Rank, type Waiter } from './rounds.js';

export interface Task extends Waiter {
  /** Runs it. What it returns settles when it has ended. */
  start(): Promise<unknown>;
}

/** Room under the limits is kept this long for the call of a task that has started. */
const KEEP_ROOM_MS = 1000;
/** It takes room in the ramp for less long, so that tasks which call nothing do not hold up the others. */
const KEEP_RAMP_MS = 100;
/** Until a call has been seen, the first task starts alone, and then this many at a time. */
const BLIND_STARTS = 8;
/** Room for retries is kept at this share of the running tasks, for at most a quarter of the wait that it saves them. */
const RETRY_SHARE = 0.1;
const KEEP_FOR_RETRIES_MS = 5000;
/** How often a store is asked whether the other workers have left room. */
const POLL_MS = 250;

export class Tasks {
  readonly #waiting = new Ranked<Task, Rank>(byRank);
  readonly #rounds = new Rounds();
  /** The tasks that have started and have yet to call, with the time, oldest first. The second has the recent ones. */
  readonly #starting = new Map<Task, number>();
  readonly #justStarted = new Map<Task, number>();
  #expected?: Call;
  #running = 0;
  #startedAt?: number;
  /** When the newest task was added, and when the present line of them began. */
  #newestAt = 0;
  #since = 0;
  #isDue = false;
  readonly #alarm = new Alarm(() => this.#refresh());

  constructor(
    private readonly admission: Admission,
    private readonly queue: Queue,
    private readonly keys: Keys,
    private readonly hasStore: boolean,
  ) {}

  /** How many tasks wait that are expected to call on a key. */
  backlogOn(key: Key): number {
    return this.#expected?.key === key ? this.#waiting.size : 0;
  }

  add(task: Task): void {
    this.#newestAt = performance.now();
    if (!this.#waiting.size) this.#since = this.#newestAt;
    this.#waiting.set(task, this.#rounds.join(task, this.#waiting.first()?.rank));
    this.wake();
  }

  /** Drops a task, if it still waits. */
  remove(task: Task, served = false): void {
    if (!this.#waiting.rankOf(task)) return;
    this.#waiting.delete(task);
    this.#rounds.leave(task, served);
    if (!this.#waiting.size) this.#alarm.clear();
  }

  /** Takes a new call for that of a task which has started: of a recent one first, since an older one may never call. */
  noteCall(call: Call): void {
    const task = this.#justStarted.keys().next().value ?? this.#starting.keys().next().value;
    if (task || (this.#startedAt !== undefined && !this.#expected)) this.#expected = call;
    if (task) this.#forget(task);
  }

  /** Looks again, once the caller has finished what it is doing. */
  wake(): void {
    if (this.#isDue || !this.#waiting.size) return;
    this.#isDue = true;
    void Promise.resolve().then(() => {
      this.#isDue = false;
      this.#look();
    });
  }

  #look(): void {
    const task = this.#waiting.first()?.item;
    if (!task) return;
    const now = performance.now();
    const expiresMs = Math.min(
      expire(this.#starting, KEEP_ROOM_MS, now),
      expire(this.#justStarted, KEEP_RAMP_MS, now),
    );
    const hold = this.#hold(now);
    if (hold) {
      this.#alarm.set(
        Math.min(expiresMs, this.hasStore ? POLL_MS : Infinity, lookAgainMs(hold.recheckMs), 5000),
      );
      return;
    }
    this.remove(task, true);
    this.#running++;
    this.#startedAt = now;
    this.#starting.set(task, now);
    this.#justStarted.set(task, now);
    const end = () => {
      this.#running--;
      this.#forget(task);
    };
    task.start().then(end, end);
    this.wake();
  }

  #hold(now: number): Hold | undefined {
    const expected = this.#expected;
    if (!expected) {
      const isFirst = now - this.#since < KEEP_RAMP_MS;
      return this.#justStarted.size < (isFirst ? 1 : BLIND_STARTS) ? undefined : pending();
    }

    const call = new Call(this.keys.use(expected.key.name), expected.facts, true);
    const queued = this.queue.laneSize(call);
    const holdOf = (ahead: number, ramped: boolean) =>
      this.admission.holdBehind(call, queued + ahead, { backlog: 1, ramped, untriedAt: this.#newestAt }, now);
    const hold = holdOf(this.#starting.size, false) ?? holdOf(this.#justStarted.size, true);
    if (!hold)
      return this.#keepForRetries(
        holdOf(this.#starting.size + Math.ceil(this.#running * RETRY_SHARE), false),
        now,
      );
    if (queued || this.#starting.size) return hold;
    try {
      this.admission.checkWait(call, hold, now, this.#since);
      return hold;
    } catch {
      // Its call would be rejected, and the task is to hear of that.
      return undefined;
    }
  }

  /** `hold` is what a retry would meet, were the next task to start. */
  #keepForRetries(hold: Hold | undefined, now: number): Hold | undefined {
    if (!hold || hold.delayMs === Infinity) return undefined;
    const leftMs = this.#startedAt! + Math.min(KEEP_FOR_RETRIES_MS, hold.delayMs / 4) - now;
    return leftMs > 0 ? pending(leftMs) : undefined;
  }

  #refresh(): void {
    if (this.hasStore && this.#expected) this.admission.refresh(this.#expected);
    this.wake();
  }

  #forget(task: Task): void {
    this.#starting.delete(task);
    this.#justStarted.delete(task);
    this.wake();
  }
}

/** Drops the tasks that started over `keepMs` ago, and gives the time until the next is due. */
function expire(started: Map<Task, number>, keepMs: number, now: number): number {
  for (const [task, at] of started) {
    if (at + keepMs > now) return at + keepMs - now;
    started.delete(task);
  }
  return Infinity;
}
