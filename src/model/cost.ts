import { REQUESTS } from './info.js';

/** Amounts by unit, such as `{ tokens: 900 }`. */
export type Amounts = Record<string, number>;

/** What one call, or several together, take from a limit. */
export interface Load {
  count: number;
  amounts?: Amounts;
}

/** The load in one unit, or `undefined` if it is not known. A request counts as one request, and as nothing else. */
export function amountOf({ count, amounts }: Load, unit: string): number | undefined {
  if (amounts && Object.hasOwn(amounts, unit)) return amounts[unit];
  return unit === REQUESTS ? count : undefined;
}

export function scale({ count, amounts }: Load, factor: number): Load {
  return {
    count: count * factor,
    amounts:
      amounts && Object.fromEntries(Object.entries(amounts).map(([unit, amount]) => [unit, amount * factor])),
  };
}

export function sum(loads: Load[]): Load {
  const amounts = new Map<string, number>();
  let count = 0;
  for (const load of loads) {
    count += amountOf(load, REQUESTS)!;
    for (const [unit, amount] of Object.entries(load.amounts ?? {}))
      if (unit !== REQUESTS) amounts.set(unit, (amounts.get(unit) ?? 0) + amount);
  }
  return { count, amounts: amounts.size ? Object.fromEntries(amounts) : undefined };
}

/** Adds without the binary noise that would have 0.1 + 0.2 overspend 0.3. */
export function add(a: number, b: number): number {
  const sum = a + b;
  return Number.isInteger(sum) ? sum : Number(sum.toPrecision(15));
}
