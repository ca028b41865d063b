// Learns what a call takes from how far the reports fall. Calls reach the server in any order, and so do their answers,
// so the fall is that of the lowest report, and is shared only among the calls that it has surely seen.
import type { Report } from '../../model/outcome.js';
import type { Ticket } from '../state.js';
import type { Budget } from './budget.js';
import type { Evidence } from './evidence.js';

/** The calls that the mean is taken over. Rivals come and go, so beside them it is fewer. */
const [MEMORY, RIVALS_MEMORY] = [48, 8];
/** If the first report is a refusal, a call is guessed to take no more than this share of the budget. */
const REFUSED_SHARE = 1 / 50;

export const meanDrop = ({ drops: { amount, calls, unsure } }: Budget) =>
  amount / Math.max(1, calls - unsure);

/** Guesses from a budget's first report. Others may have spent what it shows as used, so the guess leaves room for more calls. */
export function guessDrop(
  budget: Budget,
  { remaining }: Report,
  { sequence }: Ticket,
  refused: boolean,
): void {
  const { size, drops } = budget;
  drops.amount = Math.min((size - remaining) / sequence, refused ? size * REFUSED_SHARE : remaining / 2);
  drops.calls = 1;
}

export function learnDrop(budget: Budget, { report, mark, refusal, sentAt, isNewest }: Evidence): void {
  const { newest, flow, size, drops, rivalsUntil } = budget;
  const { low, since } = drops;
  if (mark.sequence < since) return;
  const { remaining } = report;
  const drop = low
    ? Math.min(size, low.remaining + (flow?.rate ?? 0) * (sentAt - low.sentAt)) - remaining
    : -Infinity;

  // A rise that overtaking cannot explain means that units have come back, which hides what the calls took.
  if (isNewest && -drop > mark.racing) {
    budget.drops = { ...drops, unsure: 0, low: { remaining, sentAt }, since: mark.sequence };
    return;
  }

  if (isNewest) {
    const calls = mark.sequence - newest.sequence;
    const kept = (1 - 1 / (sentAt < rivalsUntil ? RIVALS_MEMORY : MEMORY)) ** calls;
    const unheard = drops.unsure + calls;
    drops.latest = drop / Math.max(1, calls);
    drops.amount *= kept;
    drops.calls = (drops.calls - drops.unsure) * kept + unheard;
    drops.unsure = Math.min(unheard - 1, mark.cost ? mark.racing / mark.cost : Infinity);
  } else {
    drops.unsure = Math.max(0, drops.unsure - 1);
  }
  if (refusal) drops.calls = Math.max(drops.unsure, drops.calls - 1);
  if (drop > 0) [drops.amount, drops.low] = [drops.amount + drop, { remaining, sentAt }];
}
