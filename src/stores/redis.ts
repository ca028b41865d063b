import { createHash, randomUUID } from 'node:crypto';
import { setImmediate, setTimeout } from 'node:timers/promises';
import { check, fail, string } from '../checks.js';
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
type Reply = [
  status: 'read' | 'done' | 'stale' | 'busy',
  now: number,
  rev: string,
  counts: string,
  text: string,
];

/** A record as last seen. Writes are tried against it, which saves reading first. */
interface Seen {
  rev: string;
  record?: StoreRecord;
}

const SHA = createHash('sha1').update(SCRIPT).digest('hex');
const MAX_SEEN = 1000;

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
    // What else arrives in this turn of the event loop shares the round trip.
    await setImmediate();
    const id = `${this.#id}.${this.#updates++}`;
    let seen = this.#seen.get(key);
    // Until this update succeeds, what we have seen may be the cause of its failure.
    this.#seen.delete(key);
    let status: Reply[0] | undefined;

    for (let tries = 0; ; tries++) {
      const write = seen && change(seen.record, this.#now());
      // Writing nothing is right only on a record just read. A read also gives back a turn that we hold.
      if (!write && (status === 'read' || status === 'busy')) break;

      const reply = await this.#run(key, write ? argumentsOf(id, seen!, write, status) : ['read', id]);
      const [, , rev, counts, text] = reply;
      status = reply[0];
      if (status === 'done') {
        const added = rev !== seen!.rev && rev !== id;
        // Others have added meanwhile. The write stands, and the caller learns the counts that it was made on.
        seen = {
          rev: id,
          record: added
            ? change({ text: write!.text, counts: JSON.parse(counts) as number[] }, this.#now())
            : write,
        };
        break;
      }
      seen = { rev, record: rev ? { text, counts: JSON.parse(counts) as number[] } : undefined };
      // A turn that lasts this long is a dead worker's.
      if (status === 'busy' && tries > 20) await setTimeout(5);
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
    // Redis read its clock at some time during the call, so the offset moves no more than it has to.
    const time = Number(reply[1]);
    this.#offset = Math.min(Math.max(this.#offset, time - performance.now()), time + 1 - sentAt);
    return reply;
  }
}

function argumentsOf(id: string, { rev, record }: Seen, write: StoreWrite, status?: Reply[0]): string[] {
  // With the turn in hand a swap is sure to succeed.
  if (write.ceilings && record && status !== 'stale') {
    const deltas = write.counts.map((count, index) => count - record.counts[index]!);
    return ['add', id, write.text, JSON.stringify(deltas), JSON.stringify(write.ceilings)];
  }
  return [
    'swap',
    id,
    rev,
    write.text,
    JSON.stringify(write.counts),
    write.ttlMs === Infinity ? '' : String(Math.ceil(write.ttlMs)),
  ];
}
