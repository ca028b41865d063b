import { parseDictionary, parseList } from 'structured-headers';
import { memo } from '../util/memo.js';
import type { RateLimitInfo } from '../model/info.js';
import type { Report } from '../model/outcome.js';
import { readAmount, readReset, reportOf } from './values.js';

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

/** Hugging Face puts one before a policy's name, which the standard does not allow. */
const DESCRIPTION = /"[^"]*";(?=")/g;

/** Reads a list of policies: `"name";q=100;w=60` from draft 8 on, `100;w=60` before. */
export const readPolicies = memo((text): Policy[] =>
  (attempt(parseList, text.replace(DESCRIPTION, '')) ?? []).map(([item, parameters]) => {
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
export function readRateLimit(text: string, policies: Policy[], serverNow: () => number): Report[] {
  const read = /^[a-z]+=/.test(text) ? readDictionary : readList;
  return read(text, policies, serverNow);
}

function readDictionary(text: string, policies: Policy[], serverNow: () => number): Report[] {
  const members = attempt(parseDictionary, text);
  const quota = readAmount(members?.get('limit')?.[0]);
  const remaining = readAmount(members?.get('remaining')?.[0]);
  const reset = readReset(members?.get('reset')?.[0], serverNow);
  if (remaining === undefined) return [];
  return [reportOf({ quota, windowSeconds: windowOf(policies, quota) }, remaining, reset)];
}

function readList(text: string, policies: Policy[], serverNow: () => number): Report[] {
  return (attempt(parseList, text) ?? []).flatMap(([item, parameters]) => {
    // A proposed revision has a for r, and w for t.
    const remaining = readAmount(parameters.get('r') ?? parameters.get('a'));
    if (remaining === undefined) return [];
    const policyName = textOf(item);
    const partitionKey = textOf(parameters.get('pk'));
    const candidates = policies.filter(
      (policy) => !partitionKey || (policy.partitionKey ?? partitionKey) === partitionKey,
    );
    const policy =
      candidates.find((policy) => policy.policyName === policyName) ??
      candidates.find((policy) => policy.policyName?.toLowerCase() === policyName?.toLowerCase());
    const reset = readReset(parameters.get('t') ?? parameters.get('w'), serverNow);
    const { quota, quotaUnit, windowSeconds } = policy ?? {};
    const known = {
      policyName,
      quota,
      quotaUnit,
      windowSeconds,
      partitionKey: policy?.partitionKey ?? partitionKey,
    };
    return reportOf(known, remaining, reset);
  });
}
