// Which endpoints draw on which budgets. A route is a path less its ids; its head is its first word.
import type { RateLimitInfo } from '../headers/info.js';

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
/** Segments that tell endpoints apart: not ids, versions or the usual prefixes. */
const WORD = /\/(?!(?:api|rest)\/)[^/\d]{1,32}(?=\/|$)/g;

/** Names the routes of one key. Past a point, new ones go by their head, so `/repos/a/b` stops looking new. */
export class RouteNames {
  readonly #routes = new Map<string, Route>();
  readonly #perHead = new Map<string, number>();

  of(method: string, path: string): Route {
    const words = path.match(WORD) ?? ['/'];
    const name = `${words.slice(0, MAX_WORDS).join('')} ${method}`;
    let route = this.#routes.get(name);
    if (route) return route;

    const head = words[0];
    const siblings = this.#perHead.get(head) ?? 0;
    if (siblings && (siblings >= MAX_ROUTES_PER_HEAD || this.#routes.size >= MAX_ROUTES / 2))
      return { name: head, head };
    if (this.#routes.size >= MAX_ROUTES) return { name: '/', head: '/' };
    this.#perHead.set(head, siblings + 1);
    this.#routes.set(name, (route = { name, head }));
    return route;
  }
}

/** The budgets that a route is known, or else assumed, to use. `bucketed`: the server names its buckets. */
export function budgetIds(routes: Routes, { name, head }: Route, bucketed: boolean): string[] {
  // Where there are several buckets, these two always have their own.
  return (
    routes[name] ??
    routes[head] ??
    (bucketed && (head === '/search' || head === '/graphql') ? NONE : (routes[ROOT] ?? NONE))
  );
}

/** Records the budgets that an answer named. */
export function learnRoute(
  routes: Routes,
  { name, head }: Route,
  ids: string[],
  limits: RateLimitInfo[],
): void {
  const same = (known?: string[]) => known?.length === ids.length && ids.every((id) => known.includes(id));
  if (same(routes[name])) return;

  const names = Object.keys(routes);
  if (names.length >= 3 * MAX_ROUTES) delete routes[names.find((known) => known !== ROOT)!];
  // Guesses that rested on what this route used before follow it.
  const before = routes[name];
  routes[name] = ids;
  if (!ids.length) return;
  const follows = (known?: string[]) => !known?.length || String(known) === String(before);
  if (follows(routes[head])) routes[head] = ids;

  // A limit is taken to cover the whole host, unless its name says otherwise and no other head has shown it.
  const scoped = limits.every(({ bucket, policyName }) =>
    bucket ? !/core|default|global|api/.test(bucket) : policyName === head.slice(1),
  );
  const shared = names.some((known) => known && !known.startsWith(head) && same(routes[known]));
  if (shared || (!scoped && follows(routes[ROOT]))) routes[ROOT] = ids;
}
