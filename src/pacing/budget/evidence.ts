// A report, with what is known of the call that brought it, and the figures that follow from the two.
import type { Report, Verdict } from '../../model/outcome.js';
import { blockedBy } from '../log.js';
import { LAG_MS, SECOND, unseenBy, type Budget, type Mark } from './budget.js';

export interface Evidence {
  report: Report;
  mark: Mark;
  refusal?: Verdict;
  sentAt: number;
  resetAt?: number;
  /** The window that the reset suggests, or 0. */
  hintMs: number;
  /** No call that was sent later has reported yet. */
  isNewest: boolean;
}

/** Whether the call found the budget full. */
export const isFresh = ({ size }: Budget, { report, mark }: Evidence) => report.remaining >= size - mark.cost;

/** What there has been in all: what is left, and what the server had counted. Of racing calls, that is about half. */
export const totalOf = ({ spent }: Budget, { report, mark, refusal }: Evidence) =>
  report.remaining + Math.min(spent, mark.spent - (refusal ? mark.cost : 0)) - mark.racing / 2;

/** What has come back since the budget was last full. */
export const returned = (budget: Budget, evidence: Evidence) =>
  totalOf(budget, evidence) - budget.full.spent - budget.size;

/** The same, for each millisecond. */
export const rateOfReturn = (budget: Budget, evidence: Evidence) =>
  returned(budget, evidence) / Math.max(1, evidence.sentAt - budget.full.at);

/** If the oldest units come back first: the age of the last that had come back or, with `skip`, of a later one. */
export const ageOfReturn = (budget: Budget, { report, mark, sentAt }: Evidence, skip = 0) =>
  sentAt - blockedBy(budget.log, budget.size - report.remaining + unseenBy(budget, mark), skip);

/** The fastest flow by which the next call is not covered until Retry-After, which is rounded up. */
export const rateByRetry = ({ refusal, mark }: Evidence) =>
  mark.cost / Math.max(0, (refusal?.retryAfterMs ?? 0) - SECOND);

/** The window by which the spending in a refused call's way leaves when the server says, or 0. */
export function windowByRetry(budget: Budget, evidence: Evidence, now: number): number {
  const { log, size, full } = budget;
  const { refusal, resetAt, mark } = evidence;
  const retryAt = refusal?.retryAfterMs ? now + refusal.retryAfterMs : resetAt;
  if (!refusal || retryAt === undefined) return 0;
  // One second is the least that Retry-After can say, so it does not show that the first call is still counted.
  const sinceFull = returned(budget, evidence) <= mark.racing / 2 && refusal.retryAfterMs !== SECOND;
  const spentAt = sinceFull ? full.at : blockedBy(log, size, mark.cost) - LAG_MS;
  return spentAt === -Infinity ? 0 : Math.floor((retryAt - spentAt) / SECOND) * SECOND;
}
