import type { Verdict } from '../model/outcome.js';

/** The parts of a refusal's body that vendors give a meaning. */
interface Body {
  0?: { errorCode?: unknown };
  message?: unknown;
  global?: unknown;
  retry_after?: unknown;
  error?: { code?: unknown };
}

/** All that we know of a vendor, where its headers' names and values do not say it. */
export interface Vendor {
  name: string;
  /** The lower-case header names that give it away. */
  names: RegExp;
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
  /** The most requests that it allows in flight. */
  maxConcurrent?: number;
  /** Paths that start with one of these never draw on the budget of the others. */
  ownBudget?: string[];
  /** The bucket that counts points, of which a call may take any number. */
  pointsBucket?: string;
  /** Names what, in a request, has budgets of its own. */
  partition?: (path: string, body: unknown) => string | undefined;
  /** Reads a 403 or 429. Refusals often lack the usual headers, so every row is asked. */
  refusal?(body: Body | undefined, headers: Record<string, unknown>): Verdict | undefined;
}

function modelOf(_: string, body: unknown): string | undefined {
  if (typeof body !== 'string') return undefined;
  try {
    const { model } = JSON.parse(body) as { model: unknown };
    return typeof model === 'string' ? model.slice(0, 100) : undefined;
  } catch {
    return undefined;
  }
}

export const VENDORS: Vendor[] = [
  { name: 'Atlassian', names: /^(x-)?beta-/, ignore: true },
  { name: 'HubSpot', names: /^x-hubspot-ratelimit-secondly/, ignore: true },
  {
    // Groq and Azure send the same names.
    name: 'OpenAI',
    names: /^x-ratelimit-(limit|remaining|reset)-(requests|.*tokens\w*)$/,
    resetIsFull: /[smh]$/,
    partition: modelOf,
    refusal: (body) =>
      body?.error?.code === 'insufficient_quota' ? { final: true, scope: 'key' } : undefined,
  },
  { name: 'Anthropic', names: /^anthropic-/, resetIsFull: /./, partition: modelOf },
  {
    name: 'GitHub',
    names: /^x-github-|^x-ratelimit-resource$/,
    maxConcurrent: 100,
    ownBudget: ['/search', '/graphql'],
    pointsBucket: 'graphql',
    refusal: (body) =>
      typeof body?.message === 'string' && /secondary rate limit|abuse detection/i.test(body.message)
        ? { scope: 'key', retryAfterMs: 60_000 }
        : undefined,
  },
  {
    name: 'Discord',
    names: /^x-ratelimit-bucket$/,
    // The "major parameter". A webhook's token is a secret, and its id is enough.
    partition: (path) => /\/(?:channels|guilds|webhooks)\/(\d{1,24})/.exec(path)?.[1],
    refusal: (body, headers) =>
      body?.global === true ||
      headers['x-ratelimit-global'] === 'true' ||
      headers['x-ratelimit-scope'] === 'global'
        ? { scope: 'key', retryAfterMs: Number(body?.retry_after) * 1000 }
        : undefined,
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
    refusal: (body) => (body?.[0]?.errorCode === 'REQUEST_LIMIT_EXCEEDED' ? {} : undefined),
  },
  { name: 'Strava', names: /^x-(read)?ratelimit-usage$/, windows: [900, 86_400], aligned: true },
];

export const vendorNamed = (name: string | undefined) =>
  name === undefined ? undefined : VENDORS.find((vendor) => vendor.name === name);
