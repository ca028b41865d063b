import type { DeclaredLimit } from '../model/declared-limit.js';
import { CONCURRENT, limitInfo, type RateLimitInfo } from '../model/info.js';
import type { Refusal } from '../model/outcome.js';
import { memo } from '../util/memo.js';
import { fieldOf, type ErrorReport } from './errors.js';
import type { Partition } from './partitions.js';
import { readAmount } from './values.js';

/** An answer that has failed. Its headers have lower-case names, and its body is parsed. */
interface Failure extends ErrorReport {
  host: string;
  status: number;
  headers: Record<string, string>;
  body?: unknown;
}

/** All that we know of a vendor, where the general rules do not find it out. */
export interface Vendor {
  name: string;
  /** What gives it away: the request's host, the lower-case name of a response's header, or its `Server`. */
  host?: RegExp;
  names?: RegExp;
  server?: RegExp;
  /** The headers are sent, but not enforced. */
  ignore?: true;
  /** The value holds both amounts; this captures the used one, then the quota. */
  usedOfQuota?: RegExp;
  /** The window of each limit that the value lists, in seconds. */
  windows?: number[];
  /** The windows end on the clock: at multiples of their length, in UTC. */
  aligned?: true;
  /** A reset that matches is the time until the bucket is full, and it refills evenly until then. */
  resetIsFull?: RegExp;
  /** The bucket refills evenly, from empty to full in this many seconds. */
  refillSeconds?: number;
  /** What its headers count, if their names do not say. */
  unit?: string;
  /** Limits on requests that it documents and does not state. Where it has partitions, they hold for each. */
  limits?: DeclaredLimit[];
  /** Paths that start with one of these never draw on the budget of the others. */
  ownBudget?: string[];
  /** The bucket that counts points, of which a call may take any number. */
  pointsBucket?: string;
  partition?: Partition;
  /** Reads a budget from a body. */
  budget?(body: unknown): RateLimitInfo | undefined;
  /** Says that a failure is a refusal, and more of it. Refusals often lack the usual headers, so every row is asked. */
  refusal?(failure: Failure): Refusal | undefined;
}

const MODEL = { field: 'model' };
const says = ({ messages }: Failure, words: RegExp) => messages.some((message) => words.test(message));

const AIRTABLE = /^api\.airtable\.com$/;
const META_CODES = /^(4|17|32|613|800\d\d)$/;

function shopifyBucket(body: unknown): RateLimitInfo | undefined {
  const [quota, remaining, refillPerSecond] = ['maximumAvailable', 'currentlyAvailable', 'restoreRate'].map(
    (name) => readAmount(fieldOf(body, 'extensions', 'cost', 'throttleStatus', name)),
  );
  if (!quota || !refillPerSecond || remaining === undefined) return undefined;
  return limitInfo({ quotaUnit: 'points', quota, refillPerSecond }, remaining);
}

export const VENDORS: Vendor[] = [
  { name: 'Atlassian', names: /^(x-)?beta-/, ignore: true },
  { name: 'HubSpot', names: /^x-hubspot-ratelimit-secondly/, ignore: true },
  {
    // Groq and Azure send the same names.
    name: 'OpenAI',
    names: /^x-ratelimit-(limit|remaining|reset)-(requests|.*tokens\w*)$/,
    resetIsFull: /[smh]$/,
    partition: MODEL,
    refusal: (failure) =>
      failure.codes.includes('rate_limit_exceeded') && says(failure, /^Request too large/)
        ? { final: true }
        : undefined,
  },
  { name: 'Anthropic', names: /^anthropic-/, resetIsFull: /./, partition: MODEL },
  { name: 'Cerebras', names: /^x-ratelimit-\w+-(requests|tokens)-(minute|hour|day)$/, partition: MODEL },
  { name: 'Together', names: /^x-tokenlimit-/, unit: 'tokens', partition: MODEL },
  { name: 'Gemini', host: /^generativelanguage\.googleapis\.com$/, partition: MODEL },
  {
    // It gives OpenAI's code for an empty account to a limit of a minute.
    name: 'Alibaba',
    refusal: (failure) =>
      failure.codes.includes('insufficient_quota') &&
      (failure.host.endsWith('.aliyuncs.com') || says(failure, /aliyun|alibabacloud/))
        ? {}
        : undefined,
  },
  { name: 'AWS', refusal: ({ codes }) => (codes.includes('SlowDown') ? {} : undefined) },
  { name: 'Azure Resource Graph', names: /^x-ms-user-quota-/ },
  { name: 'MinIO', server: /^MinIO/, unit: CONCURRENT },
  {
    name: 'Meta',
    refusal: ({ codes }) =>
      codes.includes('OAuthException') && codes.some((code) => META_CODES.test(code)) ? {} : undefined,
  },
  {
    name: 'GitHub',
    names: /^x-github-|^x-ratelimit-resource$/,
    limits: [{ max: 100, unit: CONCURRENT }],
    ownBudget: ['/search', '/graphql'],
    pointsBucket: 'graphql',
    refusal: (failure) =>
      [403, 429].includes(failure.status) && says(failure, /secondary rate limit|abuse detection/i)
        ? { scope: 'key', retryAfterMs: 60_000 }
        : undefined,
  },
  {
    name: 'Discord',
    names: /^x-ratelimit-bucket$/,
    // The "major parameter". A webhook's token is a secret, and its id is enough.
    partition: { path: /\/(?:channels|guilds|webhooks)\/(\d{1,24})/ },
    refusal: ({ status, body, headers }) =>
      status === 429 &&
      (fieldOf(body, 'global') === true ||
        headers['x-ratelimit-global'] === 'true' ||
        headers['x-ratelimit-scope'] === 'global')
        ? { scope: 'key' }
        : undefined,
  },
  { name: 'Telegram', host: /^api\.telegram\.org$/, partition: { field: 'chat_id' } },
  {
    name: 'Xero',
    host: /^api\.xero\.com$/,
    names: /^xero-|^x-(day|min|appmin)limit-/,
    partition: { header: 'xero-tenant-id' },
  },
  {
    name: 'Microsoft Graph',
    host: /^graph\.microsoft\.(com|us)$/,
    // A mailbox.
    partition: { path: /\/((?<=users\/)[^/]+|me)\/(messages|mailFolders|sendMail|calendar|events|contact)/i },
    limits: [{ max: 4, unit: CONCURRENT }],
  },
  {
    name: 'Airtable',
    host: AIRTABLE,
    // A base.
    partition: { path: /\/(app\w+)/ },
    limits: [{ max: 5, perMs: 1000 }],
    refusal: ({ host, status }) =>
      status === 429 && AIRTABLE.test(host) ? { retryAfterMs: 30_000 } : undefined,
  },
  {
    name: 'Shopify GraphQL',
    budget: shopifyBucket,
    refusal({ body, codes }) {
      const bucket = codes.includes('THROTTLED') && shopifyBucket(body);
      if (!bucket) return undefined;
      const cost = readAmount(fieldOf(body, 'extensions', 'cost', 'requestedQueryCost')) ?? 0;
      return {
        retryAfterMs: (1000 * (cost - bucket.remaining)) / bucket.refillPerSecond!,
        final: cost > bucket.quota!,
      };
    },
  },
  {
    name: 'Shopify',
    names: /shopify-shop-api-call-limit$/,
    usedOfQuota: /^(\d+)\/(\d+)$/,
    refillSeconds: 20,
  },
  {
    name: 'Salesforce',
    names: /^sforce-limit-info$/,
    usedOfQuota: /(?:^|[ ;,])api-usage=(\d+)\/(\d+)/,
    windows: [86_400],
  },
  { name: 'Strava', names: /^x-(read)?ratelimit-usage$/, windows: [900, 86_400], aligned: true },
];

export const vendorNamed = (name: string | undefined) =>
  name === undefined ? undefined : VENDORS.find((vendor) => vendor.name === name);

export const vendorAt = memo((host) => VENDORS.find((vendor) => vendor.host?.test(host)));

export const vendorServing = memo((server) => VENDORS.find((vendor) => vendor.server?.test(server)));
