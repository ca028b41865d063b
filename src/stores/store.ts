/** What a store keeps under a key. The store need not understand either part. */
export interface StoreRecord {
  /** JSON, with a format version. */
  text: string;
  /** Finite numbers, kept apart from the text so that a store can add to them in place. */
  counts: number[];
}

/** A record to be stored. */
export interface StoreWrite extends StoreRecord {
  /** The record must be kept at least this long, which may be `Infinity`, and should be dropped after. */
  ttlMs: number;
  /**
   * A hint, which a store may ignore. The write only adds to the counts, and `change` would add the
   * same to any counts, so long as those that it raises stay within these ceilings and the text is the same.
   */
  ceilings?: number[];
}

/**
 * Decides a write from the present record, or returns `undefined` to leave it be.
 * `now` is epoch milliseconds on a clock that all of the store's users share.
 */
export type StoreChange = (record: StoreRecord | undefined, now: number) => StoreWrite | undefined;

/** Where counts and budgets are kept. A store makes a change atomic, and knows none of the rules. */
export interface Store {
  /**
   * Reads the record under `key`, calls `change`, and durably stores what it returns, with no other
   * write to that key in between. It may call `change` again; the last call is the one that counts.
   * If `change` throws, nothing is written and `update` fails. After `timeoutMs` the caller has given up.
   */
  update(key: string, change: StoreChange, timeoutMs: number): void | Promise<void>;
}
