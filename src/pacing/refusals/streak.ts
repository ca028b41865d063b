// How long a scope has had nothing but refusals.
import type { Verdict } from '../../model/outcome.js';
import type { Budget } from '../budget/budget.js';
import type { Rules, Ticket } from '../state.js';

/** From a refusal until a call that was sent after it is accepted. */
export interface Streak {
  /** Its first refusal, and how many calls had been sent by then. */
  since: number;
  sent: number;
  /** When the time to giving up starts, and when the latest wait ends. */
  from: number;
  dueAt: number;
  /** The different calls refused, and the waits that have been sat out in vain. */
  calls: number;
  waits: number;
}

const MIN_WAITS = 2;
/** A streak that no call has carried on for this long says nothing of the present. */
const LAPSE_MS = 600_000;

/** Counts a refusal. `spent` are the empty budgets that explain it. */
export function extendStreak(
  streak: Streak | undefined,
  sent: number,
  { call, sentAt }: Ticket,
  { retryAfterMs = 0 }: Verdict,
  spent: Budget[],
  now: number,
): Streak {
  const dueAt = now + retryAfterMs;
  if (streak && sentAt <= Math.max(streak.from, streak.dueAt) + LAPSE_MS) {
    const calls = streak.calls + (call.refused ? 0 : 1);
    return sentAt < streak.dueAt
      ? { ...streak, calls }
      : { ...streak, calls, dueAt, waits: streak.waits + 1 };
  }
  // The time does not start until the budgets should have come back.
  const backAt = spent.flatMap(({ window, resets }) => [now + window.ms, resets.resetAt ?? 0, resets.until]);
  return { since: now, sent, from: Math.max(now, ...backAt), dueAt, calls: 1, waits: 0 };
}

export const isOverdue = (streak: Streak | undefined, { giveUpAfterMs }: Rules, now: number) =>
  streak !== undefined && streak.waits >= MIN_WAITS && now - streak.from >= giveUpAfterMs;
