// A quota's record. It is of format 1, whose readers pass over the `origin` that they do not know.
import type { Counter } from '../quota/ledger.js';
import type { StoreRecord } from '../stores/store.js';
import { memo } from '../util/memo.js';
import { corrupt, parseRecord } from './format.js';

/** Tells a record from one that the store has lost. */
export interface Origin {
  id: string;
  /** The counts that were put back when it was made, by counter and period. Absent once a count has been set by hand. */
  restored?: Record<string, number>;
}

export interface Book {
  counters: Counter[];
  origin?: Origin;
}

/** The text changes once a period, so most charges parse nothing. */
const parse = memo((text) => {
  const book = parseRecord(text, 1) as Partial<Book>;
  const valid = book.counters?.every(
    ({ id, resetAt }) => typeof id === 'string' && typeof (resetAt ?? 0) === 'number',
  );
  if (!valid) throw corrupt();
  return book as Book;
});

export function decodeBook({ text, counts }: StoreRecord): Book {
  const { counters, origin } = parse(text);
  if (counts.length !== counters.length || !counts.every((count) => Number.isFinite(count) && count >= 0))
    throw corrupt();
  return {
    counters: counters.map(({ id, windowKey, resetAt, data }, index) => ({
      id,
      count: counts[index]!,
      windowKey,
      resetAt,
      data,
    })),
    origin,
  };
}

export const bookText = ({ counters, origin }: Book) =>
  JSON.stringify({
    version: 1,
    counters: counters.map((counter) => ({ ...counter, count: undefined })),
    origin,
  });
