// Keeps a state small, and says for how long it matters.
import { levelOf, type Budget } from './budget/budget.js';
import { pauseOf } from './refusals/controller.js';
import { WHOLE_KEY, type KeyState, type Scope } from './state.js';

/** With a route for each channel or model there can be any number, so of those that bind no more only the recent are kept. */
const MAX_SCOPES = 512;

/** Counts a new route. Now and then it forgets those that have been quiet for longest, at a constant cost for each. */
export function makeRoom(state: KeyState, now: number): void {
  if (state.routesToSweep) {
    state.routesToSweep--;
    return;
  }
  const flying = new Set([WHOLE_KEY, ...state.flights.all().map(({ route }) => route.name)]);
  const binds = (name: string, scope: Scope) =>
    latestDue(
      [scope],
      (state.routes[name] ?? []).flatMap((id) => state.budgets[id] ?? []),
      now,
    ) > now;
  const scopes = Object.entries(state.scopes);
  const idle = scopes.filter(([name, scope]) => !flying.has(name) && !binds(name, scope));
  state.routesToSweep = Math.max(MAX_SCOPES / 4, scopes.length - idle.length);
  if (idle.length < MAX_SCOPES) return;
  for (const [name] of idle.sort(([, a], [, b]) => b.activeAt - a.activeAt).slice(MAX_SCOPES - 1)) {
    const [shape, partition] = name.split(' @');
    delete state.scopes[name];
    delete state.routes[name];
    if (partition) delete state.routes[`/${shape!.split(/[/ ]/)[1]} @${partition}`];
  }
  dropUnusedBudgets(state);
}

/** Forgets all that the server has said. What declared limits have counted stays, as do the calls in flight. */
export function forgetServer(state: KeyState): void {
  state.budgets = {};
  state.routes = {};
  state.scopes = {};
}

/** A server that invents a name for each answer must not grow the state. */
export function dropUnusedBudgets({ budgets, routes }: KeyState): void {
  const used = new Set(Object.values(routes).flat());
  for (const id of Object.keys(budgets)) if (!used.has(id)) delete budgets[id];
}

/** Until when forgetting the key could get a call refused. Anything else is soon learned again. */
export function bindsUntil({ scopes, logs, budgets }: KeyState, now: number): number {
  const logEnds = logs.map(({ entries, perMs }) => (entries.at(-1)?.[0] ?? -Infinity) + perMs);
  return Math.max(latestDue(Object.values(scopes), Object.values(budgets), now), ...logEnds);
}

function latestDue(scopes: Scope[], budgets: Budget[], now: number): number {
  let latest = 0;
  for (const scope of scopes)
    latest = Math.max(latest, pauseOf(scope)?.until ?? scope.controller.streak?.dueAt ?? 0);
  for (const budget of budgets) {
    const { size, at, window, resets } = budget;
    const level = levelOf(budget, now);
    const fullAt =
      window.shape === 'flow' ? now + (1 - level / size) * window.ms : (resets.resetAt ?? at + window.ms);
    latest = Math.max(latest, resets.until, level < Math.max(1, size / 2) ? fullAt : 0);
  }
  return latest;
}
