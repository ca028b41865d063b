import { readPolicies, windowOf, type Policy } from './ietf.js';
import { limitInfo, type RateLimitInfo } from '../model/info.js';
import { roleOf, type Field, type Role } from './names.js';
import { readAmount, readDelay, readDuration } from './values.js';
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

export function readGroup(group: Group, policies: Policy[], serverNow: () => number): RateLimitInfo[] {
  const { field, vendor, bucket, reset } = group;

  const limit = (
    remaining: number,
    quota?: number,
    windowSeconds?: number,
    policyName = bucket ?? field.label,
  ) => {
    // A delay needs no clock, so it is preferred.
    const resetSeconds = readDelay(group.resetAfter, serverNow) ?? readDelay(reset, serverNow);
    let refillPerSecond = quota && vendor?.refillSeconds && quota / vendor.refillSeconds;
    if (quota && resetSeconds && vendor?.resetIsFull?.test(reset ?? ''))
      refillPerSecond = (quota - remaining) / resetSeconds;
    return limitInfo(
      {
        policyName,
        quota,
        resetSeconds,
        windowSeconds: readDuration(group.window) || windowSeconds || field.windowSeconds,
        quotaUnit: field.unit,
        refillPerSecond: readAmount(refillPerSecond) || undefined,
        bucket,
      },
      remaining,
    );
  };

  if (group.remaining !== undefined) {
    const remaining = readAmount(group.remaining) ?? readAmount(group.remaining.split(';')[0]);
    if (remaining === undefined) return [];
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

function pairs(text = ''): (number | undefined)[][] {
  const single = readAmount(text);
  if (single !== undefined) return [[single]];
  return text.split(',', 8).map((pair) => pair.trim().split(':').map(readAmount));
}
