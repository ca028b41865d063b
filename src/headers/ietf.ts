import { parseDictionary, parseList } from 'structured-headers';
import { memo } from '../util/memo.js';
import { limitInfo, type RateLimitInfo } from './info.js';
import { readAmount, readDelay } from './values.js';

export type Policy = Partial<RateLimitInfo>;

/** The RFC has a malformed field ignored as a whole. */
function attempt<T>(parse: (text: string) => T, text: string): T | undefined {
  try {
    return parse(text);
  } catch {
    return undefined;
  }
}

/** A name or unit may be a string or a token; a partition key is bytes. */
function textOf(item: unknown): string | undefined {
  if (item instanceof ArrayBuffer) return btoa(String.fromCharCode(...new Uint8Array(item)));
  return (item as { toString(): string } | undefined)?.toString();
}

/** Reads a list of policies: `"name";q=100;w=60` from draft 8 on, `100;w=60` before. */
export const readPolicies = memo((text): Policy[] =>
  (attempt(parseList, text) ?? []).map(([item, parameters]) => {
    const unit = textOf(parameters.get('qu'));
    const named = typeof item !== 'number';
    return {
      policyName: named ? textOf(item) : undefined,
      quota: readAmount(named ? parameters.get('q') : item),
      windowSeconds: readAmount(parameters.get('w') ?? parameters.get('window')) || undefined,
      quotaUnit: unit === 'bytes' ? 'content-bytes' : unit === 'request' ? undefined : unit,
      partitionKey: textOf(parameters.get('pk')),
    };
  }),
);

/** Before draft 8 a policy has no name, and is matched by its quota. */
export const windowOf = (policies: Policy[], quota?: number) =>
  policies.find((policy) => policy.quota === quota && policy.windowSeconds)?.windowSeconds;

/** Reads the `RateLimit` field: a dictionary in draft 7, a list from draft 8 on. */
export function readRateLimit(text: string, policies: Policy[], serverNow: () => number): RateLimitInfo[] {
  if (text[0] !== '"' && /^[a-z]+=/.test(text)) {
    const members = attempt(parseDictionary, text);
    const quota = readAmount(members?.get('limit')?.[0]);
    const remaining = readAmount(members?.get('remaining')?.[0]);
    const resetSeconds = readDelay(members?.get('reset')?.[0], serverNow);
    if (remaining === undefined) return [];
    return [limitInfo({ quota, resetSeconds, windowSeconds: windowOf(policies, quota) }, remaining)];
  }

  const limits: RateLimitInfo[] = [];
  for (const { policyName, remaining, reset, partitionKey } of readItems(text)) {
    if (remaining === undefined) continue;
    const policy = policies.find(
      (policy) =>
        policy.policyName === policyName &&
        (!partitionKey || (policy.partitionKey ?? partitionKey) === partitionKey),
    );
    const limit = limitInfo(policy ?? { policyName }, remaining);
    limit.resetSeconds = readDelay(reset, serverNow);
    limit.partitionKey ??= partitionKey;
    limits.push(limit);
  }
  return limits;
}

/** What nearly every server sends. It differs on each response, and a full parse would double our cost. */
const PLAIN_ITEM = /^"([\w .-]*)"; ?r=(\d{1,15}); ?t=(\d{1,15})$/;

function readItems(
  text: string,
): { policyName?: string; remaining?: number; reset: unknown; partitionKey?: string }[] {
  const plain = PLAIN_ITEM.exec(text);
  if (plain)
    return [
      { policyName: plain[1], remaining: Number(plain[2]), reset: Number(plain[3]), partitionKey: undefined },
    ];
  return (attempt(parseList, text) ?? []).map(([item, parameters]) => ({
    policyName: textOf(item),
    // Draft 12 renames r to a, and t to w.
    remaining: readAmount(parameters.get('r') ?? parameters.get('a')),
    reset: parameters.get('t') ?? parameters.get('w'),
    partitionKey: textOf(parameters.get('pk')),
  }));
}
