// What was spent and when, for declared limits and for budgets alike.
import { add } from '../model/cost.js';

export interface Log {
  /** The sum of the amounts. */
  used: number;
  /** `[time, amount]`, oldest first. The time is the latest at which the server can have counted the amount. */
  entries: [number, number][];
}

/** Times are rounded up to this share of a window, which bounds the length of a log. */
const GRAINS = 128;

/** The time under which to enter an amount. A limit of few calls needs no rounding. */
export function grained(time: number, windowMs: number, calls: number): number {
  const grain = calls <= GRAINS ? 1 : Math.ceil(windowMs / GRAINS);
  return Math.ceil(time / grain) * grain;
}

export function enter(log: Log, time: number, amount: number): void {
  if (amount <= 0) return;
  const index = log.entries.findLastIndex(([at]) => at <= time);
  const entry = log.entries[index];
  if (entry?.[0] === time) entry[1] = add(entry[1], amount);
  else log.entries.splice(index + 1, 0, [time, amount]);
  log.used = add(log.used, amount);
}

/** Takes back up to `amount` of what was entered at `time`, and returns how much there was to take. */
export function withdraw(log: Log, time: number, amount: number): number {
  const index = log.entries.findLastIndex(([at]) => at <= time);
  const entry = log.entries[index];
  if (entry?.[0] !== time) return 0;
  const taken = Math.min(amount, entry[1]);
  if (!(entry[1] = add(entry[1], -taken))) log.entries.splice(index, 1);
  log.used = add(log.used, -taken);
  return taken;
}

/** Drops the oldest entries for as long as they are `stale`. */
export function trim(log: Log, stale: (time: number, amount: number) => boolean): void {
  while (log.entries[0] && stale(...log.entries[0])) log.used = add(log.used, -log.entries.shift()![1]);
  if (!log.entries.length) log.used = 0;
}

/** Merges the entries from before a time that are close together, each into the later one. */
export function coarsen(log: Log, before: number): void {
  const { entries } = log;
  const grain = (before - entries[0]![0]) / (1.5 * GRAINS);
  log.entries = entries.filter(([at, amount], index) => {
    const next = entries[index + 1];
    if (!next || next[0] >= before || Math.floor(at / grain) !== Math.floor(next[0] / grain)) return true;
    next[1] = add(next[1], amount);
    return false;
  });
}

export function spentAfter({ entries }: Log, time: number): number {
  let sum = 0;
  for (let index = entries.length - 1; index >= 0 && entries[index]![0] > time; index--)
    sum += entries[index]![1];
  return sum;
}

/** The time of the entry that has to leave a window of `max` before `cost` fits in it. */
export function blockedBy(log: Log, max: number, cost: number): number {
  let excess = add(log.used, cost) - max;
  if (excess <= 0) return -Infinity;
  return (log.entries.find(([, amount]) => (excess -= amount) <= 0) ?? log.entries.at(-1))?.[0] ?? -Infinity;
}

/** How long until the last of `cost` can go, at `max` in any `windowMs`. */
export function drainMs(log: Log, max: number, windowMs: number, cost: number, now: number): number {
  const wholeWindows = Math.max(0, Math.ceil(cost / max) - 1);
  return (
    Math.max(0, blockedBy(log, max, cost - wholeWindows * max) + windowMs - now) + wholeWindows * windowMs
  );
}
