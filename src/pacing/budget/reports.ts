// How a report changes what is left of a budget. Answers come in any order, and some never come.
import type { Report, Verdict } from '../../model/outcome.js';
import { CONFIRM_MS, MAX_BACKOFF_MS } from '../hold.js';
import { enter } from '../log.js';
import type { CallView } from '../state.js';
import { covers, LAG_MS, levelOf, SECOND, unseenBy, type Budget, type Mark } from './budget.js';
import { isExact, isSpent, watchForRivals } from './cost.js';
import { learnDrop } from './drops.js';
import { isFresh, type Evidence } from './evidence.js';
import { ceilingOf, judgeFlow, stateFlow } from './flow.js';
import { followReset, takeHint } from './hints.js';
import { watchHolding } from './holding.js';
import { judgeWindow } from './judging.js';
import { readClock, resetOf, suggestedWindow } from './resets.js';
import { judgeScout } from './scouts.js';

/** A report, with what is known of the call that brought it. */
export interface Reading {
  report: Report;
  mark: Mark;
  call: CallView;
  refusal?: Verdict;
  sentAt: number;
  /** The latest time at which the server can have counted the call. */
  countedAt: number;
}

export function takeReport(budget: Budget, reading: Reading, now: number): void {
  const { report, mark, call, refusal, sentAt, countedAt } = reading;
  const { remaining } = report;
  const isNewest = mark.sequence >= budget.newest.sequence;
  budget.size = Math.max(report.quota ?? Math.max(budget.size, remaining + mark.cost), remaining);
  budget.left = levelOf(budget, now);
  budget.at = now;
  readClock(budget, report, sentAt, now);
  const resetAt = resetOf(budget, report, countedAt);

  const hintMs = suggestedWindow(budget, report, sentAt, now);
  const evidence = { report, mark, refusal, sentAt, resetAt, hintMs, isNewest };
  learnDrop(budget, evidence);
  watchForRivals(budget, report, mark, call, now - sentAt, now);
  learnReturn(budget, evidence, now);

  // The report may not have seen the calls sent since, nor those that raced its own.
  const unseen = unseenBy(budget, mark);
  const rose = isNewest && remaining > budget.said + (sentAt >= budget.resetAt! ? 0 : mark.racing + unseen);
  if (isExact(budget, call, now) && !budget.flow) {
    // Our own count is right in whatever order answers come, so a report raises it only where it proves more.
    budget.left = Math.max(budget.left, remaining - unseen - (rose ? mark.racing : mark.lagging));
    if (isNewest) budget.left = Math.min(budget.left, remaining);
  } else if (isNewest) {
    const refilled = (budget.flow?.rate ?? 0) * (now - countedAt);
    budget.left = Math.min(
      ceilingOf(budget, mark.loggedAt, now),
      remaining + refilled - unseen - (refusal ? 0 : mark.racing),
    );
  } else if (
    !refusal &&
    remaining > budget.newest.remaining &&
    mark.loggedAt > budget.newest.sentAt &&
    budget.newest.racing >= mark.cost
  ) {
    // This one raced the newest, and got there first after all.
    budget.newest.racing -= mark.cost;
    budget.left += mark.cost;
  }

  // A flow rises all the time, so a higher report does not show that it came after the calls that raced it.
  if (sentAt > budget.newest.sentAt - CONFIRM_MS || resetAt! > now)
    budget.said = rose ? remaining - (budget.flow ? mark.racing : 0) : Math.min(budget.said, remaining);
  if (rose || (mark.test && !refusal && covers(remaining, mark.cost))) budget.test = undefined;
  if (refusal || (isNewest && remaining > budget.newest.remaining + mark.racing)) budget.unmoved = undefined;
  else if (budget.unmoved !== undefined)
    budget.unmoved = remaining === budget.newest.remaining ? budget.unmoved + 1 : 0;

  if (isNewest) {
    // Resets are rounded up, so of one window's the earliest is the best.
    const sameWindow =
      !rose && budget.resetAt! > sentAt && resetAt! - budget.resetAt! < SECOND + (countedAt - sentAt);
    budget.resetAt = sameWindow && !budget.clock ? Math.min(budget.resetAt!, resetAt!) : resetAt;
    budget.newest = {
      sentAt,
      sequence: mark.sequence,
      remaining,
      racing: refusal ? 0 : mark.racing,
      resetAt,
    };
    budget.info = report;
  }
  if (refusal && isSpent(budget, report, call)) takeRefusal(budget, refusal, mark, now);
}

/** Takes in what the report shows of how units come back. */
function learnReturn(budget: Budget, evidence: Evidence, now: number): void {
  const { report, mark, refusal, sentAt } = evidence;
  if (report.refillPerSecond) return stateFlow(budget, report);
  if (isFresh(budget, evidence) && sentAt > budget.full.at)
    budget.full = { at: sentAt, spent: mark.spent - mark.cost };
  followReset(budget, evidence, now);
  if (budget.flow) {
    judgeFlow(budget, evidence, now);
  } else {
    takeHint(budget, evidence, now);
    (mark.scout && !refusal ? judgeScout : judgeWindow)(budget, evidence, now);
  }
  watchHolding(budget, evidence, now);
}

/** Retry-After outranks the reset. Without it, a flow is tried again at growing intervals, and a window at its reset. */
function takeRefusal(budget: Budget, { retryAfterMs }: Verdict, { cost }: Mark, now: number): void {
  const { flow, resetAt = 0, test } = budget;
  // Some servers count what they refuse.
  if (!flow && !budget.steps) enter(budget.log, Math.ceil(now), cost);
  const since = test?.since ?? now;
  const backoffMs = Math.min(MAX_BACKOFF_MS, Math.max(LAG_MS, (now - since) / 2));
  if (retryAfterMs) budget.resetAt = now + retryAfterMs;
  budget.until = Math.max(
    budget.until,
    retryAfterMs ? now + retryAfterMs : Math.max(flow ? 0 : resetAt, now + backoffMs),
  );
  budget.left = Math.min(budget.left, budget.said);
  budget.test = { at: test?.at ?? now, since, out: false };
}
