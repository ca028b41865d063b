import { capacityOf, covers, levelOf, resetOf, ROUNDING_MS, windowOf, type Budget } from './budget.js';

const HISTORY_LENGTH = 100;

/** Notes when our requests ended, as far back as they can count against us. */
export function remember(budget: Budget, now: number): void {
  const { history, ended } = budget;
  const window = windowOf(budget);
  if (!history.length) history.push([now - window - ROUNDING_MS, 0]);
  const grain = window / HISTORY_LENGTH;
  const last = history[history.length - 1]!;
  if (Math.floor(last[0] / grain) === Math.floor(now / grain)) {
    last[0] = now;
    last[1] = ended;
  } else {
    history.push([now, ended]);
  }
  while (history[1]![0] + window + ROUNDING_MS <= now) history.shift();
}

/**
 * Where our own requests fill a window, we know when the oldest of them leaves it. A reset in whole
 * seconds may hide that for up to a second, and answers that overlap may leave it `inDoubt`.
 */
export function sharpenReset(budget: Budget, cost: number, inDoubt: boolean, now: number): void {
  if (now < budget.rivalsUntil || covers(levelOf(budget, now), cost)) return;
  const [oldest = Infinity] =
    budget.history.find(([, then]) => budget.ended - then + cost <= capacityOf(budget)) ?? [];
  const freeAt = oldest + windowOf(budget);
  const reset = resetOf(budget);
  const hidden = reset - Math.max(freeAt, now) <= ROUNDING_MS || (inDoubt && freeAt < now + ROUNDING_MS);
  // Had there been room for a second already, it would be someone else who fills the window.
  const ours = freeAt > now - ROUNDING_MS + 1;
  if (hidden && ours && freeAt < reset) budget.earliest = budget.latest = freeAt;
}
