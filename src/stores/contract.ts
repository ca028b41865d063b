import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import type { Store, StoreChange, StoreRecord } from './store.js';

/** One promise that every store keeps. */
export interface ContractCase {
  /** The promise, as a test's name. */
  name: string;
  /** Rejects if it is broken. `connect` returns a store on the same data each time, with a new connection if it has one. */
  run(connect: () => Store | Promise<Store>): Promise<void>;
}

type Update = (change: StoreChange, key?: string) => Promise<void>;

const put =
  (text: string, counts: number[] = [], ttlMs = 60_000) =>
  () => ({ text, counts, ttlMs });

async function read(update: Update, key?: string): Promise<StoreRecord | undefined> {
  let found: StoreRecord | undefined;
  await update((record) => void (found = record && { text: record.text, counts: [...record.counts] }), key);
  return found;
}

/** Four connections each try to count 50, and this returns the count that each success was made on. */
async function race(updates: Update[], max: number, hinted: boolean): Promise<number[]> {
  const seen: number[] = [];
  await updates[0]!(put('{}', [0]));
  await Promise.all(
    updates.map(async (update) => {
      for (let i = 0; i < 50; i++) {
        let count = 0;
        await update((record) => {
          count = record!.counts[0]!;
          return count < max
            ? { text: '{}', counts: [count + 1], ttlMs: 60_000, ceilings: hinted ? [max] : undefined }
            : undefined;
        });
        if (count < max) seen.push(count);
      }
    }),
  );
  return seen.sort((a, b) => a - b);
}

const upTo = (length: number) => Array.from({ length }, (_, index) => index);

const cases: Record<string, (a: Update, b: Update, ...others: Update[]) => Promise<void>> = {
  async 'a key that was never written has no record'(a) {
    assert.equal(await read(a), undefined);
  },
  async 'a write is read back whole, through any connection'(a, b) {
    const record = { text: '{"empty":[],"text":"é\\u0000 \'\\"; --"}', counts: [0, 0.1, 2 ** 53 - 1] };
    await read(b);
    await a(put(record.text, record.counts, Infinity));
    assert.deepEqual(await read(b), record);
    await b(put('{}'));
    assert.deepEqual(await read(a), { text: '{}', counts: [] });
  },
  async 'keys are plain text, and apart'(a, b) {
    const keys = ['a', 'A', '{a}*', "'); DROP TABLE x; --", '__proto__', '日本 \n'];
    for (const key of keys) await a(put(JSON.stringify(key)), key);
    for (const key of keys) assert.equal((await read(b, key))?.text, JSON.stringify(key));
  },
  async 'a change that throws fails the update and writes nothing'(a, b) {
    await a(put('1'));
    await assert.rejects(
      a(() => assert.fail('refused')),
      /refused/,
    );
    assert.equal((await read(b))?.text, '1');
  },
  async 'now is epoch milliseconds'(a) {
    let time = 0;
    await a((_, now) => void (time = now));
    assert.ok(Math.abs(time - Date.now()) < 3_600_000);
  },
  async 'racing changes each see the one before'(...updates) {
    assert.deepEqual(await race(updates, 1000, false), upTo(200));
  },
  async 'racing additions stop at their ceiling'(...updates) {
    assert.deepEqual(await race(updates, 120, true), upTo(120));
    assert.deepEqual((await read(updates[0]))?.counts, [120]);
  },
  async 'an addition is not made to a record whose text has changed'(a, b) {
    await a(put('1', [5]));
    await b(put('2', [0]));
    await a((record) =>
      record?.text === '1' ? { text: '1', counts: [6], ttlMs: 60_000, ceilings: [9] } : undefined,
    );
    assert.deepEqual(await read(b), { text: '2', counts: [0] });
  },
};

/**
 * What a `Store` has to do, as cases for any test runner.
 *
 * @example
 * for (const { name, run } of storeContract) test(name, () => run(() => new MyStore(connect())));
 */
export const storeContract: ContractCase[] = Object.entries(cases).map(([name, check]) => ({
  name,
  async run(connect) {
    const scope = randomUUID();
    const open = async (): Promise<Update> => {
      const store = await connect();
      return async (change, key = '') => store.update(`${scope}:${key}`, change, 10_000);
    };
    await check(await open(), await open(), await open(), await open());
  },
}));
