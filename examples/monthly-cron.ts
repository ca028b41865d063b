// A monthly budget that survives restarts. Each run of the job is a new process, with nothing but the file in common.
import axios from 'axios';
import { attachRateLimit, QuotaExceededError } from 'axios-quota';
import { SqliteStore } from 'axios-quota/sqlite';
import { DatabaseSync } from 'node:sqlite'; // or better-sqlite3, or libsql
import assert from 'node:assert/strict';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { runAgain } from './servers/processes.js';
import { listen } from './servers/serve.js';

async function job(baseURL: string, file: string) {
  const db = new DatabaseSync(file);
  const api = axios.create({ baseURL, quotaKey: 'geocoding' });
  const limiter = attachRateLimit(api, {
    store: new SqliteStore(db),
    quotaLimits: { geocoding: { strategy: 'monthly', maxCount: 10 } },
  });

  try {
    for (let address = 0; address < 4; address++) await api.get('/geocode', { params: { address } });
    console.log(`Done; ${(await limiter.getQuota('geocoding')).remaining} calls left this month.`);
  } catch (error) {
    if (!(error instanceof QuotaExceededError)) throw error;
    console.log(`Stopped until ${error.resetAt?.toISOString()}.`);
  }
  db.close();
}

if (process.argv[2]) {
  await job(process.argv[2], process.argv[3]);
} else {
  const server = await listen((_, response) => response.end());
  const dir = mkdtempSync(join(tmpdir(), 'axios-quota-'));
  for (let night = 0; night < 3; night++) await runAgain(server.url, join(dir, 'quota.db'));

  assert.equal(server.log.length, 10);
  rmSync(dir, { recursive: true });
  await server.close();
}
