import { setImmediate, setTimeout } from 'node:timers/promises';
import { withMethod } from '../model/checks.js';
import type { Store, StoreChange } from './store.js';

/** The part of a `node:sqlite`, better-sqlite3 or libsql handle that the store uses. */
export interface SqliteDatabase {
  exec(sql: string): unknown;
  prepare(sql: string): unknown;
}

interface Statement {
  get(...parameters: unknown[]): unknown;
  run(...parameters: unknown[]): unknown;
}

const SCHEMA = `CREATE TABLE IF NOT EXISTS axios_quota (
  key TEXT PRIMARY KEY, text TEXT NOT NULL, counts TEXT NOT NULL, expires_at REAL
) WITHOUT ROWID`;

const SWEEP_EVERY_MS = 600_000;

/**
 * Keeps counts and budgets in the table `axios_quota`, across restarts and between the processes of one machine.
 *
 * @example
 * attachRateLimit(api, { store: new SqliteStore(new DatabaseSync('quota.db')) });
 */
export class SqliteStore implements Store {
  readonly #db: SqliteDatabase;
  readonly #statements = new Map<string, Statement>();
  #sweptAt = 0;

  /** The handle stays yours to close. */
  constructor(db: SqliteDatabase) {
    withMethod('prepare')(db, 'the database of SqliteStore');
    this.#db = db;
  }

  async update(key: string, change: StoreChange, timeoutMs: number): Promise<void> {
    // What else arrives in this turn of the event loop shares the commit.
    await setImmediate();
    const deadline = performance.now() + timeoutMs;
    for (;;) {
      try {
        return this.#withoutBlocking(() => this.#transact(key, change));
      } catch (error) {
        // The second is a transaction of the user's on this handle, which could roll a charge back.
        const busy = /database (table )?is locked|within a transaction/.test((error as Error).message);
        if (!busy || performance.now() >= deadline) throw error;
      }
      await setTimeout(1 + Math.random() * 2);
    }
  }

  /** SQLite's own wait for a lock would stop the event loop, so it is turned off meanwhile. */
  #withoutBlocking(work: () => void): void {
    // A pragma takes effect when it is prepared, so this one is not kept.
    const { timeout } = (this.#db.prepare('PRAGMA busy_timeout') as Statement).get() as { timeout: number };
    if (!Number(timeout)) return work();
    this.#db.exec('PRAGMA busy_timeout = 0');
    try {
      work();
    } finally {
      this.#db.exec(`PRAGMA busy_timeout = ${Number(timeout)}`);
    }
  }

  #transact(key: string, change: StoreChange): void {
    if (!this.#sweptAt) this.#preferWal();
    this.#db.exec('BEGIN IMMEDIATE');
    try {
      const now = Date.now();
      const sweep = Math.abs(now - this.#sweptAt) > SWEEP_EVERY_MS;
      if (sweep) {
        this.#db.exec(SCHEMA);
        this.#statement('DELETE FROM axios_quota WHERE expires_at <= ?').run(now);
      }
      const row = this.#statement('SELECT text, counts FROM axios_quota WHERE key = ?').get(key) as
        { text: string; counts: string } | undefined;
      const write = change(row && { text: row.text, counts: JSON.parse(row.counts) as number[] }, now);
      if (write) {
        const expiresAt = write.ttlMs === Infinity ? null : now + write.ttlMs;
        this.#statement('INSERT OR REPLACE INTO axios_quota VALUES (?, ?, ?, ?)').run(
          key,
          write.text,
          JSON.stringify(write.counts),
          expiresAt,
        );
      }
      this.#db.exec('COMMIT');
      if (sweep) this.#sweptAt = now;
    } catch (error) {
      try {
        this.#db.exec('ROLLBACK');
      } catch {
        // After some errors SQLite has rolled back already.
      }
      throw error;
    }
  }

  /** A new file is put in WAL mode here, where a lock is waited out: SQLite fails at once if several processes try it together. */
  #preferWal(): void {
    if (!this.#statement('SELECT 1 FROM sqlite_master LIMIT 1').get())
      this.#db.exec('PRAGMA journal_mode = WAL');
  }

  #statement(sql: string): Statement {
    let statement = this.#statements.get(sql);
    if (!statement) this.#statements.set(sql, (statement = this.#db.prepare(sql) as Statement));
    return statement;
  }
}
