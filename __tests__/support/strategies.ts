/** At most `maxCount` in any hour, from a log of its own. */
export const slidingHour = {
  name: 'sliding-hour',
  tryAcquire(counter, maxCount, { now, cost }) {
    const log = (counter.data ?? []).filter(([at]) => at > now - 3_600_000);
    counter.count = log.reduce((sum, [, amount]) => sum + amount, 0);
    counter.resetAt = (log[0]?.[0] ?? now) + 3_600_000;
    if (counter.count + cost > maxCount) return false;
    counter.data = [...log, [now, cost]];
    counter.count += cost;
    return true;
  },
};
