import { readPolicies, windowOf, type Policy } from './ietf.js';
import type { Report } from '../model/outcome.js';
import { roleOf, type Field, type Role } from './names.js';
import { readAmount, readDuration, readReset, reportOf } from './values.js';
import type { Vendor } from './vendors.js';

/** The headers that together describe a limit, such as the `X-RateLimit-*` trio: their values by role. */
export type Group = Partial<Record<Role, string>> & { field: Field; vendor?: Vendor };

export function addToGroup(groups: Group[], field: Field, value: string): void {
  let group = groups.find((group) => group.field.group === field.group);
  // Where a limit is sent twice the first reading stands, so the standard's goes first: its reset is a delay.
  if (!group) groups[field.group ? 'push' : 'unshift']((group = { field }));
  group.vendor ??= field.vendor;

  if (field.vendor?.usedOfQuota) {
    [, group.used, group.quota] = field.vendor.usedOfQuota.exec(value) ?? [];
  } else if (field.role === 'quota' && /^[a-z]+=/.test(value)) {
    // All the parts in one header: "total=100; remaining=12; resets=45"
    for (const part of value.split(/[;,]/)) {
      const [word, amount] = part.trim().split('=');
      const role = roleOf(word!);
      if (role) group[role] = amount;
    }
  } else {
    group[field.role] = field.inMilliseconds ? `${value}ms` : value;
  }
}

export function readGroup(group: Group, policies: Policy[], serverNow: () => number): Report[] {
  const { field, vendor, bucket } = group;

  const limit = (remaining: number, quota?: number, window?: number, policyName = bucket ?? field.label) => {
    const windowSeconds = readDuration(group.window) || window || field.windowSeconds;
    const text = resetText(group, windowSeconds, serverNow);
    // A delay needs no clock, so it is preferred.
    const reset = readReset(group.resetAfter, serverNow) ?? readReset(text, serverNow);
    let refill = readAmount(group.refill) ?? (quota && vendor?.refillSeconds && quota / vendor.refillSeconds);
    if (quota && reset?.resetSeconds && vendor?.resetIsFull?.test(text))
      refill = (quota - remaining) / reset.resetSeconds;
    const refillPerSecond = readAmount(refill) || undefined;
    const report = reportOf(
      { policyName, quota, windowSeconds, quotaUnit: field.unit, refillPerSecond, bucket },
      remaining,
      reset,
    );
    if (bucket && bucket === vendor?.pointsBucket) report.inPoints = true;
    if (!field.saysRate) report.mayBeOther = true;
    return report;
  };

  if (group.remaining !== undefined) {
    const remaining = readAmount(group.remaining) ?? readAmount(group.remaining.split(';')[0]);
    // A quota of -1 is no quota, whatever is said to be left of it.
    if (remaining === undefined || group.quota?.startsWith('-')) return [];
    const stated = readAmount(group.quota);
    // The first drafts list policies after the quota: "100, 100;w=60"
    const inline = group.quota && stated === undefined ? readPolicies(group.quota) : [];
    let quota = stated ?? inline[0]?.quota;
    quota ??= readAmount(readAmount(group.used)! + remaining);
    return [limit(remaining, quota, windowOf(inline, quota) ?? windowOf(policies, quota))];
  }

  // Quotas and usage side by side, perhaps several, each perhaps with its window: "20:1,100:120"
  const quotas = pairs(group.quota);
  const usage = pairs(group.used);
  return quotas.flatMap(([quota, seconds], index) => {
    const used = (seconds ? usage.find((pair) => pair[1] === seconds) : usage[index])?.[0];
    if (quota === undefined || used === undefined) return [];
    const window = seconds ?? (vendor?.windows?.length === quotas.length ? vendor.windows[index] : undefined);
    const name = quotas.length > 1 ? `${field.label ?? 'window'}-${window ?? index}` : undefined;
    return limit(Math.max(0, quota - used), quota, window, name);
  });
}

/** A group's reset, or what its vendor means in place of it. */
function resetText(
  { reset = '', vendor }: Group,
  windowSeconds: number | undefined,
  serverNow: () => number,
): string {
  if (!vendor || !windowSeconds) return reset;
  if (vendor.aligned && !reset)
    return String((Math.floor(serverNow() / 1000 / windowSeconds) + 1) * windowSeconds);
  // Azure may give the time until full in bare milliseconds, which shows by being longer than the window.
  const amount = readAmount(reset) ?? 0;
  return vendor.resetIsFull && amount > windowSeconds && amount < 1e9 ? `${reset}ms` : reset;
}

function pairs(text = ''): (number | undefined)[][] {
  const single = readAmount(text);
  if (single !== undefined) return [[single]];
  return text.split(',', 8).map((pair) => pair.trim().split(':').map(readAmount));
}
