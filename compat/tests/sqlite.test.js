import axios from 'axios';
import { attachRateLimit } from 'axios-quota';
import { SqliteStore } from 'axios-quota/sqlite';
import { storeContract } from 'axios-quota/store-contract';
import BetterSqlite from 'better-sqlite3';
import assert from 'node:assert/strict';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { DatabaseSync } from 'node:sqlite';
import { after, test } from 'node:test';

const dir = mkdtempSync(join(tmpdir(), 'axios-quota-'));
after(() => rmSync(dir, { recursive: true }));

for (const [driver, Database] of Object.entries({
  'node:sqlite': DatabaseSync,
  'better-sqlite3': BetterSqlite,
})) {
  const open = (name) => new Database(join(dir, `${driver.replace(':', '-')}-${name}`));

  for (const { name, run } of storeContract)
    test(`${driver}: ${name}`, () => run(() => new SqliteStore(open('contract'))));

  test(`${driver}: a locked database fails the call, and the count is there afterwards`, async () => {
    const quotaLimits = { q: { strategy: 'lifetime', maxCount: 9 } };
    const limiter = attachRateLimit(axios.create(), {
      store: new SqliteStore(open('locked')),
      storeTimeoutMs: 500,
      quotaLimits,
    });
    await limiter.consumeQuota('q');
    const other = open('locked');
    other.exec('BEGIN EXCLUSIVE');
    await assert.rejects(limiter.consumeQuota('q'), { code: 'ERR_QUOTA_STORE' });
    other.exec('COMMIT');
    assert.equal((await limiter.consumeQuota('q')).used, 2);
  });
}
