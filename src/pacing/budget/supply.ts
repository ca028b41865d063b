// The supply is all that a server has ever let us have: what is left, plus what it has counted. It falls only when
// someone else spends, and each report puts bounds on it, in whatever order the answers come.
import { coarsen, enter, grained, spentAfter, trim, withdraw, type Log } from '../log.js';

export interface Supply {
  /** What we have spent, in all and by when the server has counted it, and when we last did. */
  spent: number;
  log: Log;
  sentAt: number;
  /** The supply that the reports have proved. */
  proven: number;
  /** The report of the call that was sent last, and the lowest of those that raced it. */
  newest: Reading;
  lowest: Reading;
  answers?: { meanMs: number; leastMs: number; count: number };
}

/** What one report shows: at some time from `sentAt` to `countedAt`, the supply was from `least` to `most`. */
export interface Reading {
  sentAt: number;
  countedAt: number;
  remaining: number;
  least: number;
  most: number;
}

/** One call's spending. */
export interface Spending {
  cost: number;
  sentAt: number;
  /** The latest that it is taken to reach the server. */
  loggedAt: number;
  /** What the server had surely counted when it left; and the same, were the reports to lag. */
  counted: number;
  reported: number;
}

export const SECOND = 1000;
/** Reports may lag this far behind the count. */
export const LAG_MS = 250;
const MAX_LOG_LENGTH = 320;
/** How long a call takes to reach the server: on a quiet network, on a noisy one, and at most, if answers are slow. */
const MARGIN_MS = { quiet: 70, noisy: 250, most: 500 };

export const leftOf = ({ proven, spent }: Supply) => proven - spent;

/** `earlier` is what had been spent before our first report, and `sends` are the times of our calls so far. */
export function createSupply(
  size: number,
  earlier: number,
  sends: number[],
  cost: number,
  now: number,
): Supply {
  const log = { used: 0, entries: [] };
  for (const time of sends) enter(log, Math.ceil(time + SECOND), cost);
  enter(log, Math.ceil(Math.min(now, (sends[0] ?? now) + SECOND)), earlier);
  const sentAt = sends[0] ?? now;
  const reading = { sentAt, countedAt: sentAt, remaining: size - earlier, least: size, most: size };
  return {
    spent: log.used,
    log,
    sentAt: sends.at(-1) ?? now,
    proven: size,
    newest: reading,
    lowest: reading,
  };
}

/** The spending of a call that is in the log already, since `createSupply` was given its time. */
export function spendingAt({ spent, log }: Supply, cost: number, sentAt: number): Spending {
  const [counted, reported] = [spent - spentAfter(log, sentAt), spent - spentAfter(log, sentAt - LAG_MS)];
  return { cost, sentAt, loggedAt: Math.ceil(sentAt + SECOND), counted, reported };
}

/** Takes a call off the supply, to be counted `byMs` from now. */
export function spend(supply: Supply, size: number, cost: number, byMs: number, now: number): Spending {
  const { log, answers } = supply;
  // In the order of sending, so that the log shows which calls a report can have seen.
  const loggedAt = Math.max(grained(now + byMs, 2 * SECOND, size / cost), log.entries.at(-1)?.[0] ?? 0);
  const spending = { ...spendingAt(supply, cost, now), loggedAt };
  enter(log, spending.loggedAt, cost);
  supply.spent += cost;
  supply.sentAt = now;
  // Only the last two budgets' worth can stand in a call's way, but a slow answer is read against the log of its own time.
  const keptMs = LAG_MS + 10 * (answers?.meanMs ?? Infinity);
  trim(log, (at, amount) => at < now - keptMs && log.used - amount >= 2 * size);
  if (log.entries.length > MAX_LOG_LENGTH) coarsen(log, now - LAG_MS);
  return spending;
}

/** How long a call is taken to need to reach the server, unless its answer comes sooner. `freeMs` of that cost no speed. */
export function marginOf({ answers }: Supply, freeMs: number): number {
  if (!answers) return SECOND;
  const { meanMs, leastMs, count } = answers;
  // Among quick answers, a late one was probably held up on its way, as by a new connection or a stalled process.
  if (leastMs < MARGIN_MS.quiet && (meanMs < MARGIN_MS.noisy || count < 32)) return SECOND;
  // The spread of slow answers is the server's, and not the network's.
  const spreadMs = meanMs < SECOND ? 1.5 * (meanMs - leastMs) : 0;
  return Math.min(MARGIN_MS.most, Math.max(freeMs, Math.min(MARGIN_MS.noisy, MARGIN_MS.quiet + spreadMs)));
}

/** A call that has ended has surely been counted by now, if it was at all. */
export function confirm(
  supply: Supply,
  size: number,
  { cost, sentAt, loggedAt }: Spending,
  now: number,
): void {
  const tookMs = now - sentAt;
  const { meanMs = tookMs, leastMs = tookMs < MARGIN_MS.most ? 0 : tookMs, count = 0 } = supply.answers ?? {};
  supply.answers = {
    meanMs: meanMs + (tookMs - meanMs) / 16,
    leastMs: Math.min(tookMs, leastMs + (meanMs - leastMs) / 32),
    count: count + 1,
  };
  if (now < loggedAt)
    enter(supply.log, grained(now, 2 * SECOND, size / cost), withdraw(supply.log, loggedAt, cost));
}

/** Gives back a call that was not counted. If later calls have taken it as counted, their reports will show it back. */
export function refund(supply: Supply, { loggedAt, cost }: Spending): void {
  withdraw(supply.log, loggedAt, cost);
  if (supply.sentAt < loggedAt) supply.spent -= cost;
}

/** Logs what others have spent, so that it is not counted on until a window later. */
export function spendForOthers(supply: Supply, amount: number, now: number): void {
  enter(supply.log, Math.ceil(now), amount);
  supply.spent += amount;
  supply.proven += amount;
}

export function readingOf(
  supply: Supply,
  spending: Spending,
  remaining: number,
  wasCounted: boolean,
  now: number,
) {
  const { cost, sentAt, loggedAt, counted } = spending;
  const countedAt = Math.min(now, loggedAt);
  const sentLater = now > countedAt ? spentAfter(supply.log, 2 * loggedAt - sentAt) : 0;
  const least = remaining + counted + (wasCounted ? cost : 0);
  return { sentAt, countedAt, remaining, least, most: Math.max(least, remaining + supply.spent - sentLater) };
}

/** Where our own count `isExact`, a report can only prove more. Otherwise the newest one stands. */
export function takeReading(supply: Supply, reading: Reading, spending: Spending, isExact: boolean): void {
  const { newest, lowest } = supply;
  const { sentAt, countedAt, remaining, least } = reading;
  const isLater = sentAt > lowest.countedAt || spending.counted >= lowest.most - lowest.remaining;
  // Reports that lag can stand still, but only units that have come back make them rise.
  const lag =
    isLater && remaining > lowest.remaining ? 0 : spending.counted + spending.cost - spending.reported;
  if (isLater || (countedAt >= lowest.sentAt && remaining < lowest.remaining)) supply.lowest = reading;
  if (isExact) supply.proven = Math.max(supply.proven, least - lag);
  else if (sentAt >= newest.sentAt) supply.proven = Math.min(least, supply.lowest.most);
  if (sentAt >= newest.sentAt) supply.newest = reading;
}
