// Which endpoints draw on which budgets. A route is a path less its ids; its head is its first word.
import type { Budget } from './budget.js';

/** Budget ids by route. A head stands in for its routes that are not yet known, and the root for unknown heads. */
export type Routes = Record<string, string[]>;

export interface Route {
  /** Such as `/repos/issues get`. */
  name: string;
  /** Such as `/repos`. */
  head: string;
}

const ROOT = '';
const NONE: string[] = [];
const MAX_ROUTES = 64;
const MAX_ROUTES_PER_HEAD = 16;
const MAX_WORDS = 4;
/** Ids, versions and the usual prefixes do not tell endpoints apart. */
const NOT_A_WORD = /\d|^(api|rest|.{32,}|)$/;

/** A path's first words. */
function shapeOf(path: string): string {
  const words = path.split('/').filter((segment) => !NOT_A_WORD.test(segment));
  return `/${words.slice(0, MAX_WORDS).join('/')}`;
}

/** Names the routes of one key. Past a point, new ones go by their head, so `/repos/a/b` stops looking new. */
export class RouteNames {
  readonly #known: { shape: string; method: string; route: Route }[] = [];

  of(method: string, path: string): Route {
    const shape = shapeOf(path);
    const known = this.#known;
    for (const each of known) if (each.shape === shape && each.method === method) return each.route;

    const head = shape.split('/', 2).join('/');
    const siblings = known.filter(({ route }) => route.head === head).length;
    if (siblings && (siblings >= MAX_ROUTES_PER_HEAD || known.length >= MAX_ROUTES / 2))
      return { name: head, head };
    if (known.length >= MAX_ROUTES) return { name: '/', head: '/' };
    const route = { name: `${shape} ${method}`, head };
    known.push({ shape, method, route });
    return route;
  }
}

/** The budgets that a route is known, or else assumed, to use. */
export function budgetIds(routes: Routes, { name, head }: Route, budgets: Budget[]): string[] {
  const known = routes[name] ?? routes[head];
  if (known) return known;
  // Where a server names its buckets, these two always have their own.
  const apart = (head === '/search' || head === '/graphql') && budgets.some(({ info }) => info.bucket);
  return apart ? NONE : (routes[ROOT] ?? NONE);
}

const same = (ids: string[] | undefined, budgets: Budget[]) =>
  ids?.length === budgets.length && budgets.every(({ id }) => ids.includes(id));

/** Records the budgets that a route has answered with. */
export function learnRoute(routes: Routes, { name, head }: Route, budgets: Budget[]): void {
  const before = routes[name];
  if (same(before, budgets)) return;

  const names = Object.keys(routes);
  if (names.length >= 3 * MAX_ROUTES) delete routes[names.find((known) => known !== ROOT)!];
  const ids = (routes[name] = budgets.map(({ id }) => id));
  if (!ids.length) return;
  // Guesses that rested on what this route used before follow it.
  const follows = (known?: string[]) => !known?.length || String(known) === String(before);
  if (follows(routes[head])) routes[head] = ids;

  // A limit is taken to cover the whole host, unless its name says otherwise and no other head has shown it.
  const scoped = budgets.every(({ info: { bucket, policyName } }) =>
    bucket ? !/core|default|global|api/.test(bucket) : policyName === head.slice(1),
  );
  const shared = names.some((known) => known && !known.startsWith(head) && same(routes[known], budgets));
  if (shared || (!scoped && follows(routes[ROOT]))) routes[ROOT] = ids;
}
