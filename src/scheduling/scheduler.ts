import type { Amounts } from '../model/cost.js';
import type { Outcome } from '../model/outcome.js';
import { adjust } from '../pacing/limits/declared.js';
import type { Route } from '../pacing/routes.js';
import { StoredCell, type Sharing } from '../sharing/stored-cell.js';
import { Admission, type OwnHolds, type SchedulingSettings } from './admission.js';
import { Call, type CallFacts } from './call.js';
import { hostGate, LimiterCells } from './cells.js';
import { Keys, type Key } from './keys.js';
import { alone } from './lane.js';
import { narrateLearning } from './narration.js';
import { Permit } from './permit.js';
import { Queue } from './queue.js';
import { queueFull } from './rejections.js';
import { Tasks } from './tasks.js';

/** Counts calls in and out, ends their permits, and wakes the part of the queue that each change concerns. */
export class Scheduler {
  readonly keys: Keys;
  readonly cells: LimiterCells;
  readonly admission: Admission;
  readonly queue: Queue;
  readonly tasks: Tasks;
  #calls = 0;
  #producers: { below: number; resolve: () => void }[] = [];

  constructor(
    private readonly settings: () => SchedulingSettings,
    sharing: Sharing | undefined,
    own: OwnHolds,
  ) {
    const storedCell = (name: string) => new StoredCell(`pace:${name}`, sharing!, () => this.#sync(name));
    this.keys = new Keys(sharing && storedCell);
    this.cells = new LimiterCells(sharing, (gate) => this.queue.wake(gate));
    const onPermit = (call: Call, isHeld: boolean) => {
      own.onPermit(call, isHeld);
      this.#callProducers();
    };
    this.admission = new Admission(settings, this.cells, { ...own, onPermit }, (key) =>
      this.tasks.backlogOn(key),
    );
    this.queue = new Queue(this.admission);
    this.tasks = new Tasks(this.admission, this.queue, this.keys, sharing !== undefined);
  }

  /** The calls that have arrived, and have no permit. */
  get queued(): number {
    return this.#calls - this.admission.permitCount;
  }

  /** Each `arrive` needs one `leave`. */
  arrive(stateKey: string, facts: CallFacts): Call {
    const key = this.keys.use(stateKey);
    const call = new Call(key, facts, key.countArrival());
    key.calls.add(call);
    this.#calls++;
    this.tasks.noteCall(call);
    return call;
  }

  /** A call whose answer is still streaming leaves on its `release` instead. */
  leave(call: Call): void {
    if (this.admission.permitOf(call) || !call.key.calls.delete(call)) return;
    this.#calls--;
    const keptSlot = this.admission.keepsSlot(call);
    if (keptSlot) this.admission.freeSlot();
    // Smaller calls may have been waiting behind one that was never sent.
    if (keptSlot || !call.attempts) this.#wake(call);
    this.#callProducers();
  }

  /** Gives a call a permit, if it need not wait for one. If it must and the queue is full, this throws. */
  admit(call: Call): void {
    const { maxQueued } = this.settings();
    const isHeld = () => this.queue.hasLine(call.key) || this.admission.isHeld(call, performance.now());
    if (call.facts.forced || !isHeld()) this.admission.grant(call, alone(call));
    else if (this.queued > maxQueued && !call.refused) throw queueFull(maxQueued);
  }

  /** Ends a call's permit as `Permit.settle` does. One that is `streaming` keeps its slot until `release`. */
  settle(call: Call, outcome: Outcome | undefined, streaming = false): Promise<unknown> | undefined {
    const { key, facts } = call;
    if (outcome?.status) this.admission.noteAnswer(facts.url.host, outcome);
    const isNarrowed = key.learnPartitions(outcome?.vendor);
    if (outcome) outcome.partition = call.route.partition;
    const written = this.admission.permitOf(call)!.settle(outcome, streaming);
    if (isNarrowed) this.queue.refile(key.calls);
    if (!streaming) this.admission.revoke(call);
    narrateLearning(key);
    this.#wake(call);
    return written;
  }

  release(call: Call): void {
    this.admission.permitOf(call)!.release();
    this.admission.revoke(call);
    this.#wake(call);
    this.leave(call);
  }

  /** Ends the permit of a call that has not used it, if it has one. It resolves once a store has the news. */
  async giveBack(call: Call): Promise<void> {
    const permit = this.admission.permitOf(call);
    if (!permit) return;
    this.admission.revoke(call);
    if (permit.confirmed) await permit.confirmed;
    const written = permit.settle(undefined);
    this.#wake(call);
    await written;
  }

  /** Replaces a permit that has been held for a while by one that is good now, unless the call has to wait again. */
  renew(call: Call): void {
    this.admission.renew(call);
    this.#wake(call);
  }

  /** Records a call's answer under a key that did not admit it, as after a redirect. */
  async settleElsewhere(call: Call, key: Key, route: Route, outcome: Outcome): Promise<Permit> {
    const now = performance.now();
    const view = { ...this.admission.viewOf(call, alone(call), now), route, amounts: { requests: 0 } };
    const permit = new Permit([{ cell: key.cell, rules: this.settings().rules.key, view }], true, now);
    await permit.confirmed;
    const written = permit.settle({ ...outcome, amounts: undefined });
    this.#sync(key.name);
    await written;
    return permit;
  }

  /** Corrects the declared limits that count these units: the limiter's, and those of a key and a host. */
  async adjust(deltas: Amounts, last?: { stateKey: string; host: string }): Promise<void> {
    const { rules } = this.settings();
    const key = last && this.keys.find(last.stateKey);
    const hostCell = last && rules.limiter.limits.length ? this.cells.ofHost(last.host) : undefined;
    const writes = [key?.cell, hostCell, this.cells.whole].flatMap((cell, index) => {
      const own = index ? rules.limiter : rules.key;
      if (!cell || !own.limits.length) return [];
      return cell.apply((state, now) => adjust(state, deltas, own, now), performance.now(), true) ?? [];
    });
    if (key && rules.key.limits.length) this.queue.wakeAll(key);
    this.queue.wake(hostGate(last?.host ?? ''));
    await Promise.all(writes);
  }

  /** Forgets what a server has taught of one key, or of all. It resolves once a store has the news. */
  async reset(stateKey: string | undefined): Promise<void> {
    const keys = stateKey === undefined ? this.keys.known() : [this.keys.use(stateKey)];
    const writes = keys.flatMap((key) => key.reset() ?? []);
    this.wakeAll();
    await Promise.all(writes);
  }

  wakeAll(): void {
    this.queue.wakeAll();
    this.tasks.wake();
  }

  /** Resolves once a store has all that has been kept from it so far. */
  async flush(): Promise<void> {
    const cells = [...this.keys.all().map(({ cell }) => cell), ...this.cells.all()];
    await Promise.all(cells.flatMap((cell) => cell.flush?.() ?? []));
  }

  whenQueueBelow(below: number): Promise<void> {
    return new Promise((resolve) => {
      this.#producers.push({ below, resolve });
      this.#callProducers();
    });
  }

  #callProducers(): void {
    this.tasks.wake();
    if (this.#producers.length)
      this.#producers = this.#producers.filter(({ below, resolve }) => this.queued >= below || resolve());
  }

  #wake(call: Call): void {
    if (this.queue.size) this.queue.wake(...this.admission.gatesOf(call));
  }

  /** Takes in a change to a key that none of its own calls has brought. */
  #sync(stateKey: string): void {
    const key = this.keys.find(stateKey);
    if (!key) return;
    narrateLearning(key);
    if (key.learnPartitions(key.cell.state.vendor)) this.queue.refile(key.calls);
    this.queue.wakeAll(key);
    this.tasks.wake();
  }
}
