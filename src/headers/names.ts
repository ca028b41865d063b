import { memo } from '../util/memo.js';
import { CONCURRENT } from '../model/info.js';
import { VENDORS, type Vendor } from './vendors.js';

/** The words that give a header its part in a limit. A name with none of them holds the quota. */
const ROLES = {
  remaining: /^(remaining|left)$/,
  reset: /^resets?$/,
  used: /^(used|usage|count)$/,
  refill: /^refill$/,
  window: /^(window|interval|(renewal)?period)$/,
  bucket: /^(resource|bucket|name)$/,
  quota: /^(limit|max|quota|total)$/,
};
export type Role = keyof typeof ROLES | 'resetAfter';

const PERIOD = /(?:^|-|app)(\d*)-?(sec|min|hour|da|week|month)(?:ond|ute|y|ily|ly)?(?:-|$)/;
const PERIOD_SECONDS: Record<string, number> = {
  sec: 1,
  min: 60,
  hour: 3600,
  da: 86_400,
  week: 604_800,
  month: 2_678_400,
};
const UNIT = /((in|out)put-)?(tokens|characters)|complexity|points|credits|cost|bytes|concurren/;

/** What the name of a header says about its value. */
export interface Field {
  role: Role;
  /** The same for all the headers that describe one limit. */
  group: string;
  /** The limit's name, if the header has one in it. */
  label?: string;
  unit?: string;
  windowSeconds?: number;
  inMilliseconds: boolean;
  saysRate: boolean;
  vendor?: Vendor;
}

export const roleOf = (word: string) =>
  (Object.keys(ROLES) as (keyof typeof ROLES)[]).find((role) => ROLES[role].test(word));

/**
 * Sorts a header by its name: one of the few standard ones, a part of a limit, or none of ours.
 * Vendors order the same words in every way, so the name is read as a bag of words.
 */
export const classify = memo((header): { kind: Kind; vendor?: Vendor } => {
  const name = header.toLowerCase();
  const vendor = VENDORS.find(({ names }) => names?.test(name));
  return vendor?.ignore ? { kind: undefined } : { kind: kindOf(name, vendor), vendor };
});

type Kind = 'date' | 'age' | 'server' | 'state' | 'policy' | 'retry' | 'retryMs' | Field | undefined;

/** Parts words that are joined, and gives a token bucket's terms their roles. */
const inPlainWords = (name: string) =>
  name
    .replace(/concurrent(?=[lr])/, '$&-')
    .replace(/(limit-[a-z]+)(limit|remaining|reset)$/, '$1-$2')
    .replace(/burst-capacity$/, 'limit')
    .replace(/(replenish|refill)-rate$/, 'refill');

function kindOf(name: string, vendor: Vendor | undefined): Kind {
  if (name === 'date' || name === 'age' || name === 'server') return name;
  if (name === 'ratelimit') return 'state';
  if (name === 'ratelimit-policy') return 'policy';
  if (/^(x-(ms-|rate-?limit-)?)?retry-after/.test(name)) return name.endsWith('-ms') ? 'retryMs' : 'retry';

  const marked = /^(.*?)(?:rate-?limit|limit|quota)(.*)/.exec(inPlainWords(name));
  if (!marked) return undefined;
  const words = `${marked[2]}-${marked[1]}`.split('-');
  const roleWord = words.find(roleOf);
  const role = roleOf(roleWord ?? 'quota')!;
  const label = `${marked[1]}-${marked[2]}`
    .split('-')
    .filter((word) => word !== roleWord && !/^(x|requests?|time|after|ms|milliseconds|seconds|)$/.test(word))
    .join('-');
  const period = PERIOD.exec(label);
  const unit = UNIT.exec(label)?.[0];
  return {
    role: role === 'reset' && words.includes('after') ? 'resetAfter' : role,
    group: (name.startsWith('x-') ? 'x-' : '') + label,
    label: label || undefined,
    unit: unit === 'concurren' ? CONCURRENT : (unit ?? vendor?.unit),
    windowSeconds: period ? (Number(period[1]!.slice(0, 4)) || 1) * PERIOD_SECONDS[period[2]!]! : undefined,
    // Before the marker, as in `x-ms-user-quota`, `ms` is Microsoft.
    inMilliseconds: /-(ms|milliseconds)(-|$)/.test(marked[2]!),
    saysRate: vendor !== undefined || /rate|concurren/.test(name),
    vendor,
  };
}
