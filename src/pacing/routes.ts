// Which endpoints draw on which budgets. A route is a path less its ids; its head is its first word.
import { vendorNamed } from '../headers/vendors.js';
import type { RateLimitInfo } from '../model/info.js';
import { fingerprint } from '../util/fingerprint.js';
import { memo } from '../util/memo.js';

/** Budget ids by route. A head stands in for its routes that are not yet known, and the root for unknown heads. */
export type Routes = Record<string, string[]>;

export interface Route {
  /** Such as `/repos/issues get`. */
  name: string;
  /** Such as `/repos`. */
  head: string;
  /** The model or channel, where the vendor keeps budgets for each. It is part of the name and the head too. */
  partition?: string;
}

const ROOT = '';
const MAX_ROUTES = 60;
const MAX_ROUTES_PER_HEAD = 16;
const MAX_WORDS = 4;
/** Ids, addresses, versions and the usual prefixes do not tell endpoints apart. */
const NOT_A_WORD = /[\d@]|^(api|rest|.{32,}|)$/;
/** Letters that spell nothing: a long run, capitals that are close together, or a run of consonants. */
const RANDOM = [/[a-z]{16}|[a-zA-Z]{20}/, /([A-Z][a-z]{0,2}){3}[A-Z]/, /[b-df-hj-np-tv-xz]{5}/i];
/** What follows one of these is a secret often enough. */
const BEFORE_A_SECRET = /(hook|token|key|secret|trigger)s?$/i;
const MASK = '~';

/** A route's name or head, with a fingerprint for each word that may be a secret: names are stored and logged. */
export const masked = memo((name) => {
  const [path = '', ...rest] = name.split(' ');
  const words = path.split('/');
  const firstSecret = words.findIndex((word) => BEFORE_A_SECRET.test(word)) + 1 || Infinity;
  const mask = (word: string, index: number) =>
    !word.startsWith(MASK) && (index >= firstSecret || RANDOM.some((pattern) => pattern.test(word)))
      ? MASK + fingerprint(word)
      : word;
  return [words.map(mask).join('/'), ...rest].join(' ');
});

/** Names the routes of one key. Past a point, new ones go by their head, so `/repos/a/b` stops looking new. */
export class RouteNames {
  readonly #known = new Map<string, Route>();

  of(method: string, path: string): Route {
    const words = path.split('/').filter((segment) => !NOT_A_WORD.test(segment));
    const name = `/${words.slice(0, MAX_WORDS).join('/')} ${method}`;
    const known = this.#known.get(name);
    if (known) return known;

    const head = masked(`/${words[0] ?? ''}`);
    const { size } = this.#known;
    const siblings = [...this.#known.values()].filter((route) => route.head === head).length;
    if (siblings && (siblings >= MAX_ROUTES_PER_HEAD || size >= MAX_ROUTES / 2)) return { name: head, head };
    if (size >= MAX_ROUTES) return { name: '/', head: '/' };
    const route = { name: masked(name), head };
    this.#known.set(name, route);
    return route;
  }
}

export const partitioned = (route: Route, partition: string | undefined): Route =>
  partition === undefined || route.partition !== undefined
    ? route
    : { name: `${route.name} @${partition}`, head: `${route.head} @${partition}`, partition };

/** The budgets that a route is known, or else assumed, to use. */
export function budgetIds({ routes, vendor }: { routes: Routes; vendor?: string }, route: Route): string[] {
  const known = routes[route.name] ?? routes[route.head];
  if (known) return known;
  const apart = route.partition !== undefined || vendorNamed(vendor)?.ownBudget?.includes(route.head);
  return (apart ? undefined : routes[ROOT]) ?? [];
}

const same = (a: string[] | undefined, b: string[] | undefined) =>
  a?.length === b?.length && Boolean(a?.every((id) => b!.includes(id)));

/** Records the budgets that a route has answered with, and says whether that is news. */
export function learnRoute(routes: Routes, route: Route, ids: string[], limits: RateLimitInfo[]): boolean {
  const { name, head, partition } = route;
  const before = routes[name];
  if (same(before, ids)) return false;
  routes[name] = ids;
  if (!ids.length) return true;

  // The head and the root take this route's budgets if they have none, or had the ones that it has just replaced.
  const isOpen = (guess?: string[]) => !guess?.length || same(guess, before);
  if (isOpen(routes[head])) routes[head] = ids;
  if (partition !== undefined) return true;

  // A limit is taken to cover the whole host, unless its name says otherwise and no other head has shown it.
  const named = limits.every(({ bucket, policyName }) =>
    bucket ? !/core|default|global|api/.test(bucket) : policyName === head.slice(1),
  );
  const shared = Object.keys(routes).some(
    (other) => other && !other.startsWith(head) && same(routes[other], ids),
  );
  if (shared || (!named && isOpen(routes[ROOT]))) routes[ROOT] = ids;
  return true;
}
