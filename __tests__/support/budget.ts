// One stated budget, driven call by call on plain numbers.
import { limitInfo } from '../../src/model/info.js';
import { costOf, createBudget, end, send, takeReport } from '../../src/pacing/budget/budget.js';

export const START = 1_800_000_000_400;

/** A budget of 10, with a function that makes a call at a time, in seconds, and gives it a report 20 ms later. */
export function budgetOf(first = {}) {
  const reportOf = ({ left, reset, date, ...rest }, now) => ({
    ...limitInfo({ quota: 10, resetSeconds: reset, ...rest }, left),
    dated: date && { reset: Math.floor(START / 1000) + date, now: Math.floor(now / 1000) },
  });
  const budget = createBudget('', reportOf({ left: 10 }, START), START);
  function call(seconds, { by = 'covered', waitMs, retry, ...report }) {
    const sentAt = START + 1000 * seconds;
    const refusal = retry === undefined ? undefined : { retryAfterMs: 1000 * retry };
    const mark = send(budget, costOf(budget, { count: 1 }), { by, waitMs }, sentAt);
    end(budget, mark, !refusal, sentAt + 20);
    takeReport(budget, { report: reportOf(report, sentAt), mark, call: { count: 1 }, refusal }, sentAt + 20);
    return budget.window;
  }
  /** Spends a whole budget that has just come back. */
  function drain(seconds, report, by = 'window') {
    for (let n = 0; n < 10; n++)
      call(seconds + n * 0.025, { ...report, left: 9 - n, by: n ? 'covered' : by });
    return budget.window;
  }
  if (first) drain(0, first, 'covered');
  return { budget, call, drain, window: budget.window };
}
