// When a budget lets a call go, and on what grounds, on plain numbers.
import { isMute, project, restoreBudget, send } from '../../src/pacing/budget/budget.js';
import { releaseOf } from '../../src/pacing/budget/release.js';
import { budgetOf, START } from '../support/budget.js';

/** The release of a call that asks at a time, in seconds. */
function ask(budget, seconds, { backlog = 1, patienceMs = Infinity, ...context } = {}) {
  const contextOf = () => ({ flying: 0, isAssumed: false, maxPauseMs: 86_400_000, ...context });
  const { at, by } = releaseOf(budget, { count: 1, backlog, patienceMs }, contextOf, START + 1000 * seconds);
  return { seconds: (at - START) / 1000, by };
}

const at = (seconds, by) => ({ seconds: expect.closeTo(seconds, 0), by });

/** Takes calls off a budget that get no answer. */
function sendUnanswered(budget, seconds, count, by = 'covered') {
  for (let n = 0; n < count; n++) send(budget, 1, { by }, START + 1000 * seconds);
}

/** A budget that has had this many calls in its first window. */
function spent(count, report) {
  const made = budgetOf(null);
  for (let n = 0; n < count; n++) made.call(n * 0.025, { ...report, left: 9 - n });
  return made;
}

describe('a call goes', () => {
  test.each([1, 9])('at once with %d of 10 spent', (count) =>
    expect(ask(spent(count, { reset: 30 }).budget, 1)).toEqual(at(1, 'covered')),
  );

  test('on the last unit of a budget that is only assumed, with no test', () =>
    expect(ask(spent(9, { reset: 30 }).budget, 10, { isAssumed: true })).toEqual(at(10, 'covered')));

  test('at the reset of an empty budget', () =>
    expect(ask(budgetOf({ reset: 30 }).budget, 1).seconds).toBeCloseTo(30, 0));

  test('at a reset that comes before the window is due', () =>
    expect(ask(budgetOf({ reset: 5, windowSeconds: 30 }).budget, 1)).toEqual(at(5, 'stated')));

  test('at a reset that is long after a window that is only a guess', () =>
    expect(ask(budgetOf({ reset: 30, windowSeconds: 5 }).budget, 1).seconds).toBeCloseTo(30, 0));

  test('by a proven window, though the reset is a little sooner', () => {
    const { budget, drain } = budgetOf({ reset: 30 });
    drain(30.1, { reset: 29 });
    expect(ask(budget, 31)).toEqual(at(60.1, 'window'));
  });

  test('by a strict window, which may open with nothing in it', () => {
    const { budget, call } = budgetOf({ reset: 30 });
    call(29.9, { by: 'stated', left: 0, reset: 0.2, retry: 0.2 });
    expect(ask(budget, 30.2)).toEqual(at(33, 'window'));
  });

  test('by a stated rate, whatever the reset', () =>
    expect(ask(budgetOf({ refillPerSecond: 0.1, reset: 2 }).budget, 1)).toEqual(at(10.1, 'window')));

  test('after Retry-After, whatever else is due', () => {
    const { budget, call } = budgetOf({ reset: 5 });
    call(1, { left: 0, reset: 5, retry: 60 });
    expect(ask(budget, 20)).toEqual(at(61, 'stated'));
  });

  test('after maxPauseMs, whatever the server says', () =>
    expect(ask(budgetOf({ reset: 1e6 }).budget, 1, { maxPauseMs: 60_000 })).toEqual(at(60, 'stated')));

  test('at a reset, though calls from well before it are still in flight', () => {
    const { budget } = spent(9, { reset: 5, windowSeconds: 30 });
    sendUnanswered(budget, 1, 1);
    expect(ask(budget, 2, { flying: 1 })).toEqual(at(5, 'stated'));
  });

  test('not at a reset whose unit a call in flight may have taken', () => {
    const { budget } = budgetOf({ reset: 5, windowSeconds: 30 });
    sendUnanswered(budget, 5.3, 1, 'stated');
    expect(ask(budget, 5.4, { flying: 1 }).by).toBe('window');
  });

  test('later beside rivals, unless there is room for their calls too', () => {
    const { budget, call } = spent(1, { reset: 30 });
    call(1, { left: 4, reset: 29 });
    expect(ask(budget, 1.02).seconds).toBeCloseTo(1.02);
    expect(ask(budget, 1.02, { flying: 1 }).seconds).toBeCloseTo(1.5);
  });
});

describe('a call goes to find out', () => {
  test('whether a budget that is only assumed is its own', () =>
    expect(ask(budgetOf({ reset: 600 }).budget, 1, { isAssumed: true })).toEqual(at(3, 'test')));

  test('whether calls that brought no report were counted', () => {
    const { budget } = spent(1, { reset: 600 });
    sendUnanswered(budget, 1, 9);
    expect(ask(budget, 1.1)).toEqual(at(1.25, 'test'));
  });

  test("whether a day's budget with no reset is back, at growing intervals", () => {
    const { budget, call } = budgetOf({ windowSeconds: 86_400 });
    expect(ask(budget, 1)).toEqual(at(3, 'test'));
    for (const seconds of [3, 43]) call(seconds, { by: 'test', left: 0, windowSeconds: 86_400 });
    expect(ask(budget, 44)).toEqual(at(63, 'test'));
  });

  test('one at a time, and at once again when units have come back', () => {
    const { budget, call } = budgetOf({ windowSeconds: 86_400 });
    call(3, { by: 'test', left: 0, windowSeconds: 86_400 });
    expect(budget.test.isOut).toBe(false);
    call(6, { by: 'test', left: 9, windowSeconds: 86_400 });
    expect(budget.test).toBeUndefined();
  });

  test('whether rivals have left anything, where there is no reset', () => {
    const { budget, call } = spent(1, {});
    call(0.3, { left: 0 });
    expect(ask(budget, 0.4)).toEqual(at(0.8, 'test'));
  });
});

describe('the last unit is kept as a scout', () => {
  test('under a backlog', () =>
    expect(ask(spent(9, { reset: 5 }).budget, 0.3, { backlog: 5 })).toEqual(at(3, 'scout')));

  test.each([
    ['for a lone call', 9, {}],
    ['for a call that cannot wait', 9, { backlog: 5, patienceMs: 1000 }],
    ['while more are left', 5, { backlog: 5 }],
  ])('but not %s', (_, count, context) =>
    expect(ask(spent(count, { reset: 5 }).budget, 0.3, context)).toEqual(at(0.3, 'covered')),
  );
});

describe('a header that may only look like a limit', () => {
  test('is ignored once more calls have passed than it said were left, until it moves', () => {
    const { budget, call } = budgetOf(null);
    for (let n = 0; n < 13; n++) call(n, { left: 10 });
    expect(isMute(budget)).toBe(true);
    call(14, { left: 9 });
    expect(isMute(budget)).toBe(false);
  });
});

test('a bucket that is restored from a store still flows at its rate', () => {
  const { info } = budgetOf({ refillPerSecond: 0.2 }).budget;
  expect(ask(restoreBudget('', info, 0, START, { until: 0 }), 0.1)).toEqual(at(5, 'window'));
});

test('a budget is shown as of now', () => {
  const shown = (report) => project(budgetOf(report).budget, START + 5300);
  expect(shown({ reset: 30 })).toMatchObject({ remaining: 0, resetSeconds: expect.closeTo(24.7, 1) });
  expect(shown({ refillPerSecond: 1 })).toMatchObject({ remaining: 5, resetSeconds: expect.closeTo(5, 0) });
});
