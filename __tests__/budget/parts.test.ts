// The supply, the resets and the costs of a budget, each by itself, on plain numbers.
import { createCosts, learnCost, noteRefusal, reserveOf } from '../../src/pacing/budget/cost.js';
import { hintOf, readClock, takeRefusal, takeReset } from '../../src/pacing/budget/resets.js';
import {
  confirm,
  createSupply,
  leftOf,
  marginOf,
  readingOf,
  refund,
  spend,
  takeReading,
} from '../../src/pacing/budget/supply.js';

const reading = (remaining, sentAt, countedAt = sentAt + 50) => ({ remaining, sentAt, countedAt });

describe('the supply', () => {
  const send = (supply, now) => spend(supply, 10, 1, 1000, now);
  function answer(supply, call, remaining, now) {
    confirm(supply, 10, call, now);
    const reading = readingOf(supply, call, remaining, true, now);
    takeReading(supply, reading, call, true);
    return reading;
  }

  test.each([[[9, 8, 7]], [[7, 8, 9]], [[8, 9, 7]]])('is bracketed by racing reports of %j', (reports) => {
    const supply = createSupply(10, 0, [], 1, 0);
    const calls = reports.map(() => send(supply, 100));
    for (const [index, remaining] of reports.entries()) {
      const { least, most } = answer(supply, calls[index], remaining, 150 + index);
      expect(least).toBeLessThanOrEqual(10);
      expect(most).toBeGreaterThanOrEqual(10);
    }
    expect([leftOf(supply), supply.lowest.remaining]).toEqual([7, 7]);
  });

  test('rises by what a later report proves, and a late answer does not lower it', () => {
    const supply = createSupply(10, 9, [], 1, 0);
    const [slow, later] = [send(supply, 100), send(supply, 5000)];
    answer(supply, later, 9, 5050);
    answer(supply, slow, 0, 6000);
    expect([leftOf(supply), supply.newest.sentAt]).toEqual([9, 5000]);
  });

  test('keeps a short log, however large the budget', () => {
    const supply = createSupply(1e6, 0, [], 1, 0);
    for (let n = 0; n < 5000; n++) spend(supply, 1e6, 1, 1000, 500 * n);
    expect(supply.log.entries.length).toBeLessThan(400);
    expect(supply.log.used).toBe(5000);
  });

  test('does not rise on reports that only lag', () => {
    const supply = createSupply(10, 1, [], 1, 0);
    for (const now of [1000, 1050, 1100]) answer(supply, send(supply, now), 9, now + 40);
    expect(leftOf(supply)).toBe(6);
  });

  test('gets back a call that was refused', () => {
    const supply = createSupply(10, 0, [], 1, 0);
    refund(supply, send(supply, 100));
    expect([leftOf(supply), supply.log.used]).toEqual([10, 0]);
  });

  test.each([
    [30, 1000],
    [5000, 70],
  ])('allows answers of %d ms a margin of %d', (tookMs, marginMs) => {
    const supply = createSupply(10, 0, [], 1, 0);
    confirm(supply, 10, send(supply, 0), tookMs);
    expect(marginOf(supply, 0)).toBe(marginMs);
  });
});

describe('the resets', () => {
  test('of one window are narrowed to the earliest, until the supply rises', () => {
    const resets = { until: 0 };
    takeReset(resets, { resetSeconds: 10 }, reading(5, 0), false);
    takeReset(resets, { resetSeconds: 10 }, reading(4, 900), false);
    expect(resets.resetAt).toBe(10_050);
    takeReset(resets, { resetSeconds: 10 }, reading(9, 950), true);
    expect(resets.resetAt).toBe(11_000);
  });

  test.each([0, 60, -3600])('that are dates are read on a clock %d s off', (skew) => {
    const resets = { until: 0 };
    const report = { dated: { now: 5000 + skew, reset: 5004 + skew } };
    readClock(resets, report, 5_000_400, 5_000_450);
    takeReset(resets, report, reading(1, 5_000_400), false);
    expect(Math.ceil(hintOf(resets, report, reading(1, 5_000_400)).mostMs / 1000)).toBe(4);
    expect(resets.resetAt).toBe(5_005_450);
  });

  test.each([
    ['Retry-After', { retryAfterMs: 2000 }, false, 2000],
    ['the reset of a window', {}, false, 60_000],
    ['a back-off, in a bucket', {}, true, 700],
  ])('end a refusal by %s', (_, refusal, isFlow, until) => {
    const resets = { resetAt: 60_000, until: 0 };
    takeRefusal(resets, refusal, isFlow, 700, 0);
    expect(resets.until).toBe(until);
  });
});

describe('the cost of a call', () => {
  function learned(readings) {
    const costs = createCosts(50, reading(950, 0));
    for (const each of readings) learnCost(costs, each, 1000, 0);
    return costs;
  }

  test.each([[[900, 850, 800]], [[800, 900, 850]]])('is the mean fall of reports %j', (reports) =>
    expect(reserveOf(learned(reports.map((remaining) => reading(remaining, 100))), false)).toBeCloseTo(50, 0),
  );

  test('is not hidden by a reset, or by a late answer from before it', () =>
    expect(
      reserveOf(
        learned([reading(900, 100), reading(950, 9000), reading(900, 9100), reading(10, 500)]),
        false,
      ),
    ).toBeCloseTo(50, 0));

  test('is reserved twice over in a bucket, or once it has been seen to vary', () => {
    const costs = learned([]);
    noteRefusal(costs, 0);
    expect([reserveOf(costs, false), reserveOf(costs, true)]).toEqual([50, 100]);
    noteRefusal(costs, 30);
    expect(reserveOf(costs, false)).toBe(100);
  });
});
