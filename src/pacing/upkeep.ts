// Keeps a state small, and says for how long it matters.
import { levelOf } from './budget/budget.js';
import { pauseOf } from './refusals/controller.js';
import { WHOLE_KEY, type KeyState } from './state.js';

/** With a route for each channel or model there can be any number, so only the recent ones are kept. */
const MAX_SCOPES = 512;

/** Counts a new route. Now and then it forgets those that have been quiet for longest, at a constant cost for each. */
export function makeRoom(state: KeyState): void {
  if (state.routesToSweep) {
    state.routesToSweep--;
    return;
  }
  const busy = new Set([WHOLE_KEY, ...state.flights.all().map(({ route }) => route.name)]);
  const quiet = Object.entries(state.scopes).filter(([name]) => !busy.has(name));
  state.routesToSweep = Math.max(MAX_SCOPES / 4, busy.size);
  if (quiet.length < MAX_SCOPES) return;
  for (const [name] of quiet.sort(([, a], [, b]) => b.activeAt - a.activeAt).slice(MAX_SCOPES - 1)) {
    const [shape, partition] = name.split(' @');
    delete state.scopes[name];
    delete state.routes[name];
    if (partition) delete state.routes[`/${shape!.split(/[/ ]/)[1]} @${partition}`];
  }
  dropUnusedBudgets(state);
}

/** A server that invents a name for each answer must not grow the state. */
export function dropUnusedBudgets({ budgets, routes }: KeyState): void {
  const used = new Set(Object.values(routes).flat());
  for (const id of Object.keys(budgets)) if (!used.has(id)) delete budgets[id];
}

/** Until when forgetting the key could get a call refused. Anything else is soon learned again. */
export function bindsUntil({ scopes, logs, budgets }: KeyState, now: number): number {
  return Math.max(
    ...Object.values(scopes).map((scope) => pauseOf(scope)?.until ?? scope.controller.streak?.dueAt ?? 0),
    ...logs.map(({ entries, perMs }) => (entries.at(-1)?.[0] ?? -Infinity) + perMs),
    ...Object.values(budgets).map((budget) => {
      const { flow, size, resetAt, until, at, windowMs } = budget;
      const level = levelOf(budget, now);
      if (level >= Math.max(1, size / 2)) return until;
      return Math.max(until, flow ? now + (size - level) / flow.rate : (resetAt ?? at + windowMs));
    }),
    0,
  );
}
