// Under a backlog, a window's last units may be kept back as scouts: they cannot be refused, and each brings a report.
import type { Call } from '../state.js';
import { LAG_MS, SECOND, type Budget } from './budget.js';
import { SHORT_WINDOW_MS } from './window.js';

export const MAX_SCOUTS = 2;

/** When each scout is to go: one to `look` for a flow before the reset, and one to `try` the window. */
export function scoutTimes(
  budget: Budget,
  call: Call,
  cost: number,
  now: number,
): { at: number; by: 'look' | 'try' }[] {
  const { scouted, windowMs, size, resetAt, trial, clock, log, sentAt } = budget;
  if (!budget.info.quota || size < 4 * cost) return [];
  const scouts = [];

  // The first looks as soon as three units would have come back. The second, a window later, looks late.
  const share = scouted ? 0.6 : Math.min(0.4, (3 * cost) / size);
  const lookAt = sentAt + Math.max(LAG_MS, share * windowMs);
  const mayLook = !scouted || (scouted.count < 2 && sentAt - scouted.at > windowMs / 2);
  if (
    mayLook &&
    !(resetAt! > sentAt && resetAt! < lookAt + LAG_MS) &&
    (resetAt !== undefined || windowMs > SECOND)
  )
    scouts.push({ at: lookAt, by: 'look' as const });

  const unsure = (resetAt === undefined || clock) && windowMs <= SHORT_WINDOW_MS;
  const oldest = log.entries.find(([at]) => at + windowMs > sentAt);
  if (trial && trial.spent === undefined && unsure && oldest)
    scouts.push({ at: oldest[0] + windowMs, by: 'try' as const });
  return scouts.sort((a, b) => a.at - b.at).filter(({ at }) => at - now <= call.patienceMs);
}
