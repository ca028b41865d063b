/**
 * A copy of the parts of a request that its caller may change once it has been made, and that axios or fetch
 * would have read by then. Instances of other classes may have private state, and are left as they are.
 */
export function snapshot<T>(value: T): T;
export function snapshot(value: unknown): unknown {
  if (typeof value !== 'object' || !value) return value;
  if (Array.isArray(value)) return value.map((item: unknown) => snapshot(item));
  if (value instanceof URL) return new URL(value);
  if (value instanceof URLSearchParams) return new URLSearchParams(value);
  if (value instanceof Date) return new Date(value);
  if (value instanceof FormData) {
    const copy = new FormData();
    value.forEach((field, name) => copy.append(name, field));
    return copy;
  }
  // The prototype of a plain object has none itself, whichever realm it is from.
  const isPlain = !Object.getPrototypeOf(Object.getPrototypeOf(value) ?? value);
  return isPlain
    ? Object.fromEntries(Object.entries(value).map(([name, field]) => [name, snapshot(field)]))
    : value;
}
