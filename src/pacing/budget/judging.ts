// Sets each report against what was expected, and so decides whether a budget has a window or flows.
import type { Report, Verdict } from '../../model/outcome.js';
import { blockedBy, enter, spentAfter } from '../log.js';
import { SECOND, type Budget, type Mark } from './budget.js';
import { measureFlow, startFlow, stateFlow } from './flow.js';
import { freeAt, stretchWindow, suggestedWindow, tryWindow, windowHeld, windowLevel } from './window.js';

export interface Evidence {
  report: Report;
  mark: Mark;
  refusal?: Verdict;
  sentAt: number;
  resetAt?: number;
  /** No call that was sent later has reported yet. */
  isNewest: boolean;
}

/** A flow that finds this share of the budget more than it thought has met a window's reset. */
const SURPLUS = 0.6;

export function judge(budget: Budget, evidence: Evidence, now: number): void {
  if (evidence.report.refillPerSecond) stateFlow(budget, evidence.report);
  else if (!budget.flow) judgeWindow(budget, evidence, now);
  else if (budget.flow.origin && evidence.isNewest) judgeFlow(budget, evidence, now);
}

function judgeWindow(budget: Budget, evidence: Evidence, now: number): void {
  const { report, mark, refusal, sentAt } = evidence;
  if (!budget.slides && now >= budget.rivalsUntil && opensSpent(budget, evidence))
    return enterFlow(budget, evidence, true);
  if (mark.expected === undefined) {
    if (mark.test && !refusal) judgeTest(budget, evidence, now);
  } else if (sentAt >= (budget.trial?.since ?? 0)) {
    const unseen = budget.spent - mark.spent;
    if (refusal || report.remaining + unseen < mark.expected) windowFailed(budget, evidence, now);
    else if (report.remaining >= mark.expected) windowHeld(budget, report.remaining, mark.cost, now);
  }
  const leastMs = Math.max(suggestedWindow(budget, report), windowByRetry(budget, evidence, now));
  if (!budget.flow && leastMs > budget.windowMs) tryWindow(budget, leastMs, now);
}

/** Whether a whole new window has opened that is mostly spent already, and not by anything that a sliding log would still hold. */
function opensSpent(budget: Budget, { report, mark, sentAt, resetAt, refusal }: Evidence): boolean {
  const { size, windowMs, clock, log } = budget;
  const roundingMs = clock ? 2 * SECOND : SECOND;
  const isNew =
    report.resetSeconds! > budget.info.resetSeconds! &&
    sentAt >= budget.resetAt! - SECOND &&
    resetAt! - budget.resetAt! > Math.max(roundingMs, 0.75 * windowMs);
  const ours = spentAfter(log, budget.resetAt! - roundingMs);
  const slides = Math.abs(resetAt! - freeAt(budget, mark.cost)) <= roundingMs + SECOND / 2;
  const stalls = refusal && (refusal.retryAfterMs ?? 0) > windowMs + roundingMs;
  return isNew && !slides && !stalls && report.remaining + ours < size / 2 && mark.left < mark.cost;
}

/** A call has gone sooner than the window would have let it, and was accepted. */
function judgeTest(budget: Budget, evidence: Evidence, now: number): void {
  const { report, mark, sentAt } = evidence;
  const { remaining } = report;
  const { size, said, newest, clock, windowMs } = budget;

  if (remaining >= size - mark.cost) {
    // All is back, and the first call of a window sees how long it really is.
    if (clock) clock.reachMs = report.dated!.reset * SECOND - now;
    const wholeMs = suggestedWindow(budget, report) || Math.ceil((sentAt - newest.sentAt) / SECOND) * SECOND;
    if (wholeMs < windowMs * 0.75) tryWindow(budget, wholeMs, now);
  } else if (mark.test === 'look') {
    if (remaining <= Math.max(said, windowLevel(budget, sentAt + SECOND / 2) + mark.cost)) return;
    const total = totalOf(budget, evidence);
    startFlow(budget, newest.sentAt, total - (remaining + mark.cost - said), size / windowMs);
    measureFlow(budget, report, sentAt, total);
  }
}

/** Less had come back than the window promised. Either others have taken some, or the window is longer, or there is none. */
function windowFailed(budget: Budget, evidence: Evidence, now: number): void {
  const { report, mark, refusal, resetAt } = evidence;
  const { trial, size, said, windowMs, clock } = budget;
  if (report.remaining >= size / 2)
    return enter(budget.log, Math.ceil(now), windowLevel(budget, now) - report.remaining);
  // One failure of a window that has held may be a late arrival.
  if (!trial) return tryWindow(budget, windowMs, now);

  const before = mark.spent - mark.cost - mark.racing / 2 - (trial.spent ?? Infinity);
  const someBack = before > 0 || (!refusal && report.remaining >= said);
  const retryMs = refusal?.retryAfterMs ?? 0;
  const mayBeLonger =
    // A dated reset may be rounded down.
    (clock &&
      windowMs <= suggestedWindow(budget, report) &&
      resetAt! - now < Math.max(SECOND, windowMs / 4)) ||
    // The first try was right, and it is the window after that has not ended.
    (before >= size / 2 && retryMs > SECOND && !(resetAt! - now > retryMs + SECOND)) ||
    // A sliding log that others have filled says when its next unit is due.
    (!refusal && !report.remaining && !clock && report.resetSeconds! * SECOND < 0.75 * windowMs);

  if (someBack && !mayBeLonger) enterFlow(budget, evidence);
  else if (resetAt === undefined && !retryMs) stretchWindow(budget, now);
  else tryWindow(budget, windowMs + SECOND, now);
}

function judgeFlow(budget: Budget, evidence: Evidence, now: number): void {
  const { report, mark, refusal, sentAt } = evidence;
  const { size, flow, windowMs, clock } = budget;
  const total = totalOf(budget, evidence);
  const suggestedMs = suggestedWindow(budget, report);
  const stalled = !flow!.weighted && rateByRetry(evidence) < flow!.rate / 2;
  // A rate that was only a guess is simply put right.
  if (stalled && total - flow!.origin!.total < 4 * mark.cost) return enterFlow(budget, evidence);

  // It was taken for a flow when a window failed, and that window may only have been too short.
  const tooShort =
    refusal &&
    clock &&
    suggestedMs >= windowMs &&
    evidence.resetAt! - now < Math.max(SECOND, windowMs / 4) &&
    suggestedMs > SECOND;
  // A weighted window gives back no faster than its limit allows. What comes back in a rush is a sliding log's.
  const { at, total: before } = flow!.origin!;
  const rushed =
    flow!.weighted && total - before > Math.max(3 * mark.cost, size / 5) + (size * (now - at)) / windowMs;
  budget.slides ||= rushed;
  const surplus = report.remaining - Math.max(0, mark.left + mark.racing);
  if (!stalled && !tooShort && !rushed && surplus < Math.max(2 * mark.cost, size * SURPLUS)) {
    measureFlow(budget, report, sentAt, total);
    return weigh(budget, evidence);
  }
  budget.flow = undefined;
  tryWindow(
    budget,
    Math.max(windowMs + (tooShort ? SECOND : 0), suggestedMs, windowByRetry(budget, evidence, now)),
    now,
  );
}

/** Starts a flow at the rate that the window and Retry-After allow. A weighted window's Retry-After may be just its end. */
function enterFlow(budget: Budget, evidence: Evidence, weighted = false): void {
  const windowMs = (budget.windowMs = Math.max(budget.windowMs, suggestedWindow(budget, evidence.report)));
  startFlow(
    budget,
    evidence.sentAt,
    totalOf(budget, evidence),
    Math.min(budget.size / windowMs, weighted ? Infinity : rateByRetry(evidence)),
  );
  budget.flow!.weighted = weighted;
}

/** After a window in which little was spent, a weighted one has little to give back. */
function weigh(budget: Budget, evidence: Evidence): void {
  const { flow, size, windowMs, log } = budget;
  if (!flow!.weighted || evidence.resetAt === undefined) return;
  const openedAt = evidence.resetAt - windowMs - SECOND;
  const before = spentAfter(log, openedAt - windowMs) - spentAfter(log, openedAt);
  if (before >= size / 2 || spentAfter(log, openedAt) < size / 2) return;
  startFlow(budget, evidence.sentAt, totalOf(budget, evidence), size / windowMs);
  budget.flow!.rate = Math.max(before / 2, 0.1) / windowMs;
}

/** What has come back in all, by a report: what is left, and what the server had counted. Of racing calls, that is about half. */
const totalOf = ({ spent }: Budget, { report, mark, refusal }: Evidence) =>
  report.remaining + Math.min(spent, mark.spent - (refusal ? mark.cost : 0)) - mark.racing / 2;

/** The fastest flow by which the next call is not covered until Retry-After, which is rounded up. */
const rateByRetry = ({ refusal, mark }: Evidence) =>
  mark.cost / Math.max(0, (refusal?.retryAfterMs ?? 0) - SECOND);

/** While no accepted call has stated a reset: the window by which the spending in a refused call's way leaves at Retry-After. */
function windowByRetry(
  { log, size, timed }: Budget,
  { refusal, resetAt, mark }: Evidence,
  now: number,
): number {
  const blocking = blockedBy(log, size, mark.cost);
  if (!refusal?.retryAfterMs || blocking === -Infinity || timed) return 0;
  return Math.floor((Math.min(resetAt ?? Infinity, now + refusal.retryAfterMs) - blocking) / SECOND) * SECOND;
}
