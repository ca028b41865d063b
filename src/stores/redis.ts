import { createHash, randomUUID } from 'node:crypto';
import { setTimeout } from 'node:timers/promises';
import { check, fail, string } from '../model/checks.js';
import { SCRIPT } from './redis-script.js';
import type { Store, StoreChange, StoreRecord, StoreWrite } from './store.js';

/** An ioredis or node-redis client, single or cluster. */
export type RedisClient = { evalsha(...args: never[]): unknown } | { evalSha(...args: never[]): unknown };

/** Options of `RedisStore`. */
export interface RedisStoreOptions {
  /** Starts every key. Limiters with the same prefix share their counts. Default `'axios-quota:'`. */
  prefix?: string;
}

type Command = (...args: unknown[]) => Promise<unknown>;
type Status = 'read' | 'done' | 'resent' | 'turn' | 'busy';
type Reply = [status: Status, counts?: string, now?: number, text?: string];

/** A record as last seen; both parts are empty if there was none. Writes are tried against it, which saves reading first. */
interface Seen {
  text: string;
  counts: string;
}

const recordOf = ({ text, counts }: Seen): StoreRecord | undefined =>
  text || counts ? { text, counts: JSON.parse(counts) as number[] } : undefined;

const SHA = createHash('sha1').update(SCRIPT).digest('hex');
const MAX_SEEN = 1000;
const BUSY_TRIES = 4;
/** Taken now, so that a test's fake timers cannot stall the store. */
const nextTick = process.nextTick.bind(process);

/**
 * Keeps counts and budgets in Redis or Valkey, for any number of machines.
 *
 * @example
 * attachRateLimit(api, { store: new RedisStore(new Redis(process.env.REDIS_URL)) });
 */
export class RedisStore implements Store {
  readonly #evaluate: (bySha: boolean, key: string, args: string[]) => Promise<unknown>;
  readonly #prefix: string;
  readonly #seen = new Map<string, Seen>();
  readonly #id = randomUUID().slice(-12);
  #updates = 0;
  /** Redis's clock less our monotonic one. */
  #offset = 0;

  /** The client stays yours to connect and close. */
  constructor(client: RedisClient, options: RedisStoreOptions = {}) {
    check('RedisStore options', options, { prefix: string });
    this.#prefix = options.prefix ?? 'axios-quota:';
    const redis = client as Record<'eval' | 'evalsha' | 'evalSha', Command>;
    if (typeof redis?.evalsha === 'function') {
      this.#evaluate = (bySha, key, args) =>
        bySha ? redis.evalsha(SHA, 1, key, ...args) : redis.eval(SCRIPT, 1, key, ...args);
    } else if (typeof redis?.evalSha === 'function') {
      this.#evaluate = (bySha, key, args) =>
        redis[bySha ? 'evalSha' : 'eval'](bySha ? SHA : SCRIPT, { keys: [key], arguments: args });
    } else {
      fail('the client of RedisStore', 'an ioredis or node-redis client', client);
    }
  }

  async update(key: string, change: StoreChange): Promise<void> {
    // Callers that the last reply has just woken get to share this round trip.
    await new Promise((resolve) => nextTick(resolve));
    const id = `${this.#id}.${this.#updates++}`;
    let seen = this.#seen.get(key);
    // Until this update succeeds, what we have seen may be the cause of its failure.
    this.#seen.delete(key);
    let status: Status | undefined;

    for (let tries = 0; ;) {
      const record = seen && recordOf(seen);
      let write = seen && change(record, this.#now());
      // Writing nothing is right only on a record just read. A read also gives back a turn that we hold.
      if (!write && (status === 'read' || status === 'busy')) break;

      // With the turn in hand a swap is sure to succeed.
      const adds = write?.ceilings && record && status !== 'turn';
      const args = !write ? ['read', id] : adds ? addition(id, record, write) : swap(id, seen!, write);
      let reply = await this.#run(key, args);
      // Now and then the change is decided anew, since it may no longer need a turn.
      while (reply[0] === 'busy' && ++tries % BUSY_TRIES) {
        // Asking again at once would take the processor from the worker whose turn it is.
        if (tries > 3) await setTimeout(Math.min(tries - 3, 10) * Math.random());
        reply = await this.#run(key, adds ? args : ['claim', id]);
      }

      const [, counts = '', , text = ''] = reply;
      status = reply[0];
      if (status === 'resent') return;
      if (status === 'done') {
        // If others have added meanwhile, the write stands, and the caller learns the counts that it was made on.
        if (counts !== seen!.counts) write = change(recordOf({ text: seen!.text, counts }), this.#now());
        seen = { text: write!.text, counts: JSON.stringify(write!.counts) };
        break;
      }
      seen = { text, counts };
    }

    if (this.#seen.size >= MAX_SEEN) this.#seen.clear();
    this.#seen.set(key, seen!);
  }

  #now(): number {
    return performance.now() + this.#offset;
  }

  async #run(key: string, args: string[]): Promise<Reply> {
    const sentAt = performance.now();
    let reply;
    try {
      reply = (await this.#evaluate(true, this.#prefix + key, args)) as Reply;
    } catch (error) {
      if (!String((error as Error).message).includes('NOSCRIPT')) throw error;
      reply = (await this.#evaluate(false, this.#prefix + key, args)) as Reply;
    }
    // A client may be set to give buffers for strings.
    reply = reply.map((part) => (typeof part === 'object' && part ? String(part) : part)) as Reply;
    // Redis read its clock at some time during the call, so the offset moves no more than it has to.
    const time = Number(reply[2]);
    if (time) this.#offset = Math.min(Math.max(this.#offset, time - performance.now()), time + 1 - sentAt);
    return reply;
  }
}

function addition(id: string, before: StoreRecord, { text, counts, ceilings }: StoreWrite): string[] {
  const terms = counts.map((count, index) => [count - before.counts[index]!, ceilings![index]]);
  return ['add', id, text, JSON.stringify(terms)];
}

function swap(id: string, before: Seen, { text, counts, ttlMs }: StoreWrite): string[] {
  return [
    'swap',
    id,
    before.text,
    before.counts,
    text,
    JSON.stringify(counts),
    ttlMs === Infinity ? '' : String(Math.ceil(ttlMs)),
  ];
}
