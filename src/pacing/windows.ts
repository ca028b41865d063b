// Declared limits, as sliding windows: at most `max` in any `perMs`, as the server sees the requests arrive.
import { add, amountOf, type Load } from '../model/cost.js';
import { limitInfo, REQUESTS } from '../model/info.js';
import { COST_OVER_LIMIT, DECLARED_ID, holdFor, type Hold } from './hold.js';

/** A rate limit that the API enforces but does not announce. */
export interface DeclaredLimit {
  /** The most that may be sent in any `perMs`. */
  max: number;
  /** The window, in milliseconds. */
  perMs: number;
  /** What is counted; other units than the default, `'requests'`, are read from each call's `quotaCost`. */
  unit?: string;
  /** Apply the limit to each state key, not to the whole limiter. */
  perKey?: boolean;
}

/** What was spent in the last `perMs`. */
export interface Log {
  perMs: number;
  unit: string;
  used: number;
  /** Times are rounded up to this many milliseconds, which bounds the length of the log. */
  grain: number;
  /** `[time, amount]`, oldest first. The time is the latest at which the server can have seen the request. */
  entries: [number, number][];
}

const MAX_ENTRIES = 100;

/** How long a request with no answer yet is taken to need to reach the server. */
const margin = (perMs: number) => Math.min(Math.max(perMs / 4, 250), 500);

function logFor(logs: Log[], { max, perMs, unit = REQUESTS }: DeclaredLimit, now: number): Log {
  let log = logs.find((log) => log.perMs === perMs && log.unit === unit);
  if (!log) {
    // A limit whose window was changed starts from what the old one had counted.
    const old = logs.findLast((log) => log.unit === unit);
    logs.push(
      (log = {
        perMs,
        unit,
        grain: unit === REQUESTS && max <= MAX_ENTRIES ? 1 : Math.ceil(perMs / MAX_ENTRIES),
        used: old?.used ?? 0,
        entries: old?.entries.map((entry) => [...entry]) ?? [],
      }),
    );
  }
  while (log.entries[0] && log.entries[0][0] + perMs <= now)
    log.used = add(log.used, -log.entries.shift()![1]);
  if (!log.entries.length) log.used = 0;
  return log;
}

/** Adds an amount, or takes one back; false if it has left the window. */
function enter(log: Log, time: number, amount: number): boolean {
  const { entries, grain } = log;
  time = Math.ceil(time / grain) * grain;
  let index = entries.length - 1;
  while (index >= 0 && entries[index]![0] > time) index--;
  const entry = entries[index];
  if (entry?.[0] === time) {
    if ((entry[1] = add(entry[1], amount)) <= 0) entries.splice(index, 1);
  } else if (amount > 0) {
    entries.splice(index + 1, 0, [time, amount]);
  } else {
    return false;
  }
  log.used = add(log.used, amount);
  return true;
}

export function windowHold(logs: Log[], limit: DeclaredLimit, load: Load, now: number): Hold | undefined {
  const log = logFor(logs, limit, now);
  const { max, perMs } = limit;
  const cost = amountOf(load, log.unit) ?? 0;
  let excess = add(log.used, cost) - max;
  if (excess <= 0 || !cost) return undefined;

  const info = limitInfo(
    { policyName: 'declared', quota: max, quotaUnit: log.unit, windowSeconds: perMs / 1000 },
    Math.max(0, max - log.used),
  );
  if (cost > max) return holdFor(COST_OVER_LIMIT, Infinity, info);
  const [seenAt] = log.entries.find((entry) => (excess -= entry[1]) <= 0) ?? log.entries.at(-1)!;
  // A request that is still out may end sooner than its margin, so that much of the wait is not certain.
  return {
    ...holdFor('declared-limit', Math.min(seenAt, now) + perMs - now, info, DECLARED_ID),
    recheckMs: seenAt + perMs - now,
  };
}

/** Counts a request that is being sent. */
export function enterWindows(logs: Log[], limits: DeclaredLimit[], load: Load, now: number): void {
  const current = limits.map((limit) => logFor(logs, limit, now));
  if (logs.some((log) => !current.includes(log))) logs.splice(0, Infinity, ...new Set(current));
  for (const log of logs) enter(log, now + margin(log.perMs), amountOf(load, log.unit) ?? 0);
}

/** A request that has ended counts from then, if that is within its margin. One that was never sent does not count. */
export function leaveWindows(logs: Log[], load: Load, sentAt: number, endedAt: number | undefined): void {
  for (const log of logs) {
    const amount = amountOf(load, log.unit);
    const entered = sentAt + margin(log.perMs);
    if (!amount || endedAt! >= entered) continue;
    if (enter(log, entered, -amount) && endedAt !== undefined) enter(log, endedAt, amount);
  }
}
