import axios from 'axios';
import Database from 'libsql';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { attachRateLimit } from '../../src/index.js';
import { storeContract } from '../../src/stores/contract.js';
import { SqliteStore } from '../../src/stores/sqlite.js';
import { expectFixture } from '../support/fixtures.js';
import { harness } from '../support/harness.js';

const dir = mkdtempSync(join(tmpdir(), 'axios-quota-'));
afterAll(() => rmSync(dir, { recursive: true }));
function open(name, sql = '') {
  const db = new Database(join(dir, name));
  db.exec(sql);
  return db;
}
const limiterOn = (db, options = {}) =>
  attachRateLimit(axios.create(), {
    store: new SqliteStore(db),
    quotaLimits: { q: { strategy: 'lifetime', maxCount: 9 } },
    ...options,
  });

test.each(storeContract)('$name', ({ run }) =>
  run(() => new SqliteStore(open('contract', 'PRAGMA journal_mode = WAL'))),
);

test('a count survives a restart', async () => {
  await limiterOn(open('restart')).consumeQuota('q', 4);
  expect(await limiterOn(open('restart')).getQuota('q')).toMatchObject({ used: 4 });
});

test("a locked database fails the call without blocking the process, and the handle's own timeout is kept", async () => {
  const [db, other] = [open('locked', 'PRAGMA busy_timeout = 600000'), open('locked', 'BEGIN IMMEDIATE')];
  const limiter = limiterOn(db, { storeTimeoutMs: 100 });
  await expect(limiter.consumeQuota('q')).rejects.toMatchObject({ code: 'ERR_QUOTA_STORE' });
  other.exec('COMMIT');
  expect([(await limiter.consumeQuota('q')).used, db.prepare('PRAGMA busy_timeout').get().timeout]).toEqual([
    1, 600_000,
  ]);
});

test("a charge waits for the user's own transaction, and so is not rolled back with it", async () => {
  const db = open('transaction', 'BEGIN');
  const charge = limiterOn(db).consumeQuota('q');
  setTimeout(() => db.exec('ROLLBACK'), 20);
  await charge;
  expect(await limiterOn(open('transaction')).getQuota('q')).toMatchObject({ used: 1 });
});

test('nothing is written after a call has settled, so the handle can be closed at once', async () => {
  const db = open('closing');
  const onError = jest.fn();
  const quotaLimits = { q: { strategy: 'lifetime', maxCount: 1 } };
  const { api } = harness({ store: new SqliteStore(db), onError, quotaLimits }, () => [], { quotaKey: 'q' });
  await api.get('/');
  await expect(api.get('/')).rejects.toMatchObject({ code: 'ERR_QUOTA_EXCEEDED' });
  db.close();
  await new Promise((resolve) => setTimeout(resolve, 20));
  expect(onError).not.toHaveBeenCalled();
});

test('expired rows are deleted', async () => {
  const db = open('expiry');
  const store = new SqliteStore(db);
  await store.update('old', () => ({ text: '', counts: [], ttlMs: -1 }), 1000);
  await store.update('kept', () => ({ text: '', counts: [], ttlMs: Infinity }), 1000);
  await new SqliteStore(db).update('other', () => undefined, 1000);
  expect(db.prepare('SELECT key FROM axios_quota').all()).toEqual([{ key: 'kept' }]);
});

test.each([1, 2])('opens format %d', async (format) => {
  await expectFixture(
    new SqliteStore(
      open(`format-${format}`, readFileSync(`__tests__/fixtures/format-${format}.sql`, 'utf8')),
    ),
  );
});
