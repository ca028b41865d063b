import type { InternalAxiosRequestConfig } from 'axios';
import { partitionOf, type Partition } from '../headers/partitions.js';
import { vendorAt, type Vendor } from '../headers/vendors.js';
import type { Amounts } from '../model/cost.js';
import type { ThrottlingContext } from '../pacing/algorithms.js';
import type { Refused } from '../pacing/refusals/patience.js';
import { partitioned, type Route } from '../pacing/routes.js';
import type { Cost } from '../quota/pricing.js';
import type { Key } from './keys.js';

/** What is read from a request when it is made. */
export interface CallFacts {
  config: InternalAxiosRequestConfig;
  /** Aborts, with the cause, if its body fails before it is sent. */
  broken?: AbortSignal;
  url: { origin: string; host: string; path: string };
  cost?: Cost;
  quotaKeys: string[];
  priority: number;
  group: string;
  maxWaitMs: number;
  /** It skips all waiting, though it is counted like any other. */
  forced: boolean;
}

let arrivals = 0;

/** A request from its arrival to its end, through all its attempts. Only its own methods change it. */
export class Call {
  readonly order = arrivals++;
  readonly amounts?: Amounts;
  /** Set if its host is a known vendor's. */
  readonly vendor?: Vendor;
  attempts = 0;
  /** When it arrived, moved up by the time that its attempts have spent on the wire. */
  arrivedAt = performance.now();
  /** Its refusals so far, if it has had any. */
  refused?: Refused;
  /** It goes ahead of all others, since they depend on it. */
  isUrgent = false;
  /** Whether `onThrottling` has been called for it. */
  isTold = false;
  /** What it is doing outside the queue: waiting for a hook or the store, or `'sent'`. */
  activity?: string;
  #sentAt = 0;
  #route: Route;
  #partition?: Partition;

  /** `isInBurst` says that it is one of many that were made at once. */
  constructor(
    readonly key: Key,
    readonly facts: Readonly<CallFacts>,
    readonly isInBurst: boolean,
  ) {
    if (typeof facts.cost === 'object') this.amounts = facts.cost;
    this.vendor = vendorAt(facts.url.host);
    this.#route = key.routeNames.of(this.method, facts.url.path);
    this.#narrow(this.vendor?.partition ?? key.partition);
  }

  /** Names the gate at which it waits by itself. */
  get id(): string {
    return `call ${this.order}`;
  }

  get method(): string {
    return this.facts.config.method ?? 'get';
  }

  /** It narrows to the call's model or channel once the vendor is known to have budgets for each. */
  get route(): Route {
    if (!this.#partition && this.key.partition) this.#narrow(this.key.partition);
    return this.#route;
  }

  /** How long it has waited in all, in whole milliseconds. */
  get waitedMs(): number {
    return Math.round((this.activity === 'sent' ? this.#sentAt : performance.now()) - this.arrivedAt);
  }

  get context(): ThrottlingContext {
    const { origin, path } = this.facts.url;
    return { requestUri: origin + path, stateKey: this.key.name };
  }

  /** Shows it as waiting for `activity` until `work` settles. */
  async during<T>(activity: string, work: T | Promise<T>): Promise<T> {
    this.activity = activity;
    try {
      return await work;
    } finally {
      this.activity = undefined;
    }
  }

  markSent(now: number): void {
    this.#sentAt = now;
    this.attempts++;
    this.activity = 'sent';
  }

  /** The refusal came after it had been out for `tookMs`, which is no part of its wait. */
  markRefused(refused: Refused, tookMs: number): void {
    this.refused = refused;
    this.arrivedAt += tookMs;
    this.activity = undefined;
  }

  markTold(): void {
    this.isTold = true;
  }

  markUrgent(): void {
    this.isUrgent = true;
  }

  #narrow(partition: Partition | undefined): void {
    this.#partition = partition;
    this.#route = partitioned(this.#route, partitionOf(partition, this.facts.url.path, this.facts.config));
  }
}
