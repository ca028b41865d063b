// When to give up: a streak lasts from a refusal until a good answer.
import type { Budget } from '../budget/budget.js';
import type { Rules, Scope, Streak } from '../state.js';

const MIN_PROBES = 2;
/** A streak that no call has carried on for this long says nothing of the present. */
const LAPSE_MS = 600_000;

/** Counts a refusal. `spent` are the empty budgets that explain it. `isProbe` is false for the rest of a refused burst. */
export function extendStreak(
  scope: Scope,
  sentAt: number,
  { final, spent }: { final?: boolean; spent: Budget[] },
  { giveUpAfterMs }: Rules,
  now: number,
): { streak: Streak; isProbe: boolean } {
  const dueAt = scope.pause?.until ?? scope.streak?.from ?? now;
  if (!scope.streak?.givenUp && sentAt > Math.max(dueAt, scope.streak?.at ?? now) + LAPSE_MS)
    scope.streak = scope.pause = undefined;

  const isProbe = scope.pause ? sentAt > scope.pause.at : sentAt >= (scope.streak?.at ?? Infinity);
  const streak = (scope.streak ??= { since: now, at: now, from: now, probes: 0 });
  streak.at = now;
  if (isProbe) streak.probes++;
  // The time does not start until the budgets should have come back.
  if (streak.from === streak.since)
    for (const { windowMs, resetAt = 0, until } of spent)
      streak.from = Math.max(streak.from, streak.since + windowMs, resetAt, until);
  streak.givenUp ||= final || (streak.probes >= MIN_PROBES && now - streak.from >= giveUpAfterMs);
  return { streak, isProbe };
}
