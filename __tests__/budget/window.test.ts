// The rules by which a window's length and shape are learned, one at a time, on plain numbers.
import { scoutMs } from '../../src/pacing/budget/window.js';
import { budgetOf } from '../support/budget.js';

const is = (seconds, shape = 'weighted') => ({ ms: expect.closeTo(1000 * seconds, -3), shape });

describe('the length', () => {
  test('is at first the reset, or the policy', () => {
    expect(budgetOf({ reset: 30 }).window).toMatchObject(is(30));
    expect(budgetOf({ reset: 5, windowSeconds: 60 }).window).toMatchObject(is(60));
  });

  test('is the first reset, whatever was guessed before it', () => {
    const { call } = budgetOf();
    call(1.1, { by: 'window', left: 0, retry: 8 });
    expect(call(10, { by: 'stated', left: 9, reset: 5 }).ms).toBe(5000);
  });

  test('is proven by a call that was due and sees the same reset', () =>
    expect(budgetOf({ reset: 30 }).call(30.03, { by: 'window', left: 0, reset: 30 }).isProven).toBe(true));

  test('is not read from the date of a call that was overtaken', () => {
    const { call } = budgetOf({ date: 6 });
    expect(call(0.01, { left: 9, date: 12 }).ms).toBe(6000);
  });

  test('follows a window that opens with a call, if that gets shorter', () => {
    const { drain } = budgetOf({ date: 6 });
    drain(6.1, { date: 12 });
    expect(drain(11.2, { date: 15 }).ms).toBe(3000);
  });

  test('is not read from the resets of a bucket', () => {
    const { call } = budgetOf({ reset: 1 });
    call(2.6, { by: 'window', left: 1, reset: 1 });
    expect(call(2.7, { left: 0, reset: 50 })).toMatchObject(is(13.1, 'flow'));
  });

  test('grows to a later reset, which shows a window on the clock', () =>
    expect(budgetOf({ reset: 12 }).drain(12, { reset: 60 })).toMatchObject({
      ms: 60_000,
      opens: 'on the clock',
    }));

  test('behind dates is the longer reading, until two windows agree', () => {
    const { window, drain } = budgetOf({ date: 6 });
    expect(window.ms).toBe(6000);
    expect(drain(6.1, { date: 12 })).toMatchObject({ ms: 5000, opens: 'with a call' });
  });

  test('behind dates stays the longer reading in a long window', () =>
    expect(budgetOf({ date: 61 }).drain(61.1, { date: 122 }).ms).toBe(61_000));

  test('grows by a second if the date was rounded down, and is not tried again at once', () => {
    const { call, drain } = budgetOf({ date: 6 });
    drain(6.1, { date: 12 });
    expect(call(11.2, { by: 'window', left: 0, date: 12, retry: 1 }).ms).toBe(6000);
    expect(drain(12.3, { date: 18 }).ms).toBe(6000);
  });

  test.each([0.5, 1.1])('with no reset is what a Retry-After at %d s makes it', (seconds) =>
    expect(budgetOf().call(seconds, { by: 'window', left: 0, retry: 30 - seconds })).toMatchObject(is(30)),
  );

  test('with no reset grows, and is no flow, for as long as calls are accepted', () =>
    expect(budgetOf().call(2.6, { by: 'window', left: 1 })).toMatchObject(is(3)));

  test('with no reset is at least the age of what is still counted', () => {
    const { call } = budgetOf(null);
    call(0, { left: 9 });
    expect(call(2.5, { left: 8 })).toMatchObject(is(3));
  });

  test('is not taken from the reset of a refusal, which may be a penalty', () =>
    expect(budgetOf({ reset: 10 }).call(1, { left: 0, reset: 300, retry: 300 }).ms).toBe(10_000));

  test('recovers from one absurd reset', () => {
    const { call, drain } = budgetOf({ reset: 5 });
    drain(5.1, { reset: 5 });
    expect(call(6, { left: 0, reset: 9000 }).ms).toBe(9_000_000);
    expect(drain(11, { reset: 5 }, 'stated')).toMatchObject({ ms: 5000, opens: 'seen once' });
  });

  test('goes back to its policy once a failure has lapsed', () => {
    const policy = { windowSeconds: 5 };
    const { call, drain, window } = budgetOf(policy);
    for (const seconds of [5.6, 6.2]) call(seconds, { ...policy, by: 'window', left: 0, retry: 0.1 });
    expect(window.ms).toBeGreaterThan(5000);
    for (let n = 1; n <= 11; n++) drain(8 * n, policy);
    expect(window).toMatchObject({ ms: 5000, failed: { ms: 0 } });
  });

  test('grows by a quarter at most while a strict window gives back a trickle', () => {
    const { call } = budgetOf({ reset: 30 });
    call(29.9, { by: 'stated', left: 0, reset: 30, retry: 30 });
    expect(call(43.5, { by: 'window', left: 1, reset: 30 })).toMatchObject(is(37.5, 'strict'));
  });

  test('is not changed by what others have spent', () => {
    const { call, drain, budget } = budgetOf({ reset: 5 });
    drain(5.1, { reset: 5 });
    expect(call(600, { by: 'window', left: 3, reset: 2 }).ms).toBe(5000);
    expect(budget.supply.log.entries.at(-1)[1]).toBeGreaterThanOrEqual(6);
  });
});

describe('the shape', () => {
  test('is a step once a whole budget has come back at once', () =>
    expect(budgetOf({ reset: 30 }).drain(30.1, { reset: 30 }).shape).toBe('step'));

  test('is a step once units have come back faster than the limit', () => {
    const { call } = budgetOf({ reset: 30 });
    expect(call(30.03, { by: 'window', left: 0, reset: 1 }).shape).toBe('weighted');
    expect(call(30.4, { by: 'window', left: 7, reset: 30 }).shape).toBe('step');
  });

  test('stays weighted if the budget has only been idle', () =>
    expect(budgetOf({ reset: 30 }).drain(100, { reset: 30 }).shape).toBe('weighted'));

  test('is strict, at the same length, after a step has failed once', () => {
    const { call, drain } = budgetOf({ reset: 30 });
    drain(30.1, { reset: 30 });
    expect(call(60.5, { by: 'window', left: 0, reset: 30, retry: 3 })).toMatchObject(is(30, 'strict'));
  });

  test('is strict after a refusal at the reset', () =>
    expect(budgetOf({ reset: 30 }).call(29.9, { by: 'stated', left: 0, reset: 30, retry: 30 }).shape).toBe(
      'strict',
    ));

  test('is a flow if some units are back and others as old are not, and speeds up as more come', () => {
    const { call } = budgetOf({ reset: 1 });
    expect(call(2.6, { by: 'window', left: 1, reset: 1 })).toMatchObject(is(13.1, 'flow'));
    expect(call(6, { by: 'window', left: 4, reset: 1 })).toMatchObject(is(10, 'flow'));
  });

  test('is strict once a flow has drawn a refusal', () => {
    const { call } = budgetOf({ reset: 1 });
    call(2.6, { by: 'window', left: 1, reset: 1 });
    call(2.7, { left: 0, reset: 1 });
    expect(call(5, { by: 'window', left: 0, reset: 1, retry: 1 })).toMatchObject(is(13.1, 'strict'));
  });

  test('is a flow if the reset recedes as we spend', () => {
    const { call } = budgetOf(null);
    call(0, { left: 9, reset: 6 });
    expect(call(0.03, { left: 8, reset: 12 })).toMatchObject(is(60, 'flow'));
  });

  test('is a flow at a stated rate, as far as its rounded figures prove that', () => {
    const { call } = budgetOf(null);
    expect(call(0, { left: 9, refillPerSecond: 1, reset: 1 })).toMatchObject(is(20, 'flow'));
    expect(call(0.1, { left: 1, refillPerSecond: 1, reset: 9 })).toMatchObject(is(11.25, 'flow'));
    expect(call(50, { left: 0, refillPerSecond: 1, reset: 11, retry: 1 }).shape).toBe('flow');
  });
});

describe('a scout', () => {
  const retried = () => {
    const made = budgetOf();
    made.call(1.1, { by: 'window', left: 0, retry: 39 });
    for (let n = 0; n < 9; n++) made.call(41 + n * 0.025, { by: n ? 'covered' : 'stated', left: 9 - n });
    return made;
  };

  test.each([
    ['a policy', { windowSeconds: 1 }, undefined],
    ['a window that opens with a call', { reset: 60 }, undefined],
    ['a short one, which may be a time until full', { reset: 5 }, 3000],
    ['a second, which may hide a quick bucket', { reset: 1 }, 1000 / 6],
  ])('under %s', (_, first, waitMs) => expect(scoutMs(budgetOf(first).window, false)).toBe(waitMs));

  test('that finds nothing back has the next wait longer', () => {
    const { call, window } = retried();
    expect(scoutMs(window, false)).toBe(20_000);
    call(61, { by: 'scout', waitMs: 20_000, left: 0 });
    expect([window.ms, scoutMs(window, false)]).toEqual([40_000, 30_000]);
  });

  test('that finds all back shortens the window, until that fails', () => {
    const { call, drain } = retried();
    expect(call(61, { by: 'scout', waitMs: 20_000, left: 9 })).toMatchObject(is(20));
    for (let n = 1; n < 10; n++) call(61 + n * 0.025, { left: 9 - n });
    expect(call(81.5, { by: 'window', left: 0, retry: 90 })).toMatchObject(is(40));
    expect(drain(200, {}).ms).toBe(40_000);
  });

  test('says nothing of a length that was learned after it left', () => {
    const { call, window } = retried();
    call(1, { by: 'scout', waitMs: 20_000, left: 0 });
    expect(window.scoutedMs).toBe(0);
  });

  test('that finds some back shows a flow', () =>
    expect(retried().call(61, { by: 'scout', waitMs: 20_000, left: 5 })).toMatchObject(is(40, 'flow')));
});
