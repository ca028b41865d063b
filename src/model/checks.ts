// Validation. Each error names the option, what it expects and what it got.

/** Throws unless the value will do. */
export type Check = (value: unknown, name: string) => void;

export function fail(
  name: string,
  expected: string,
  value: unknown,
  Type: ErrorConstructor = TypeError,
): never {
  // A connection string or a client object may hold a password.
  const got =
    typeof value === 'string'
      ? /\/\/|@/.test(value)
        ? 'a string'
        : `"${value}"`
      : Object(value) === value
        ? typeof value
        : String(value);
  throw new Type(`axios-quota: ${name} must be ${expected}, got ${Array.isArray(value) ? 'array' : got}`);
}

const ofType =
  (type: string): Check =>
  (value, name) =>
    typeof value === type || fail(name, `a ${type}`, value);

export const number =
  (expected: string, accepts: (value: number) => boolean): Check =>
  (value, name) =>
    typeof value === 'number'
      ? accepts(value) || fail(name, expected, value, RangeError)
      : fail(name, expected, value);

export const boolean = ofType('boolean');
export const string = ofType('string');
export const callable = ofType('function');
export const fraction = number('a number from 0 to 1', (n) => n >= 0 && n <= 1);
export const nonNegative = number('a number, 0 or more', (n) => n >= 0);
export const amount = number('a finite number, 0 or more', (n) => n >= 0 && n < Infinity);
export const positive = number('a finite number above 0', (n) => n > 0 && n < Infinity);

export const whole = (min: number, max = Infinity) =>
  number(
    `a whole number, ${min} ${max < Infinity ? `to ${max}` : 'or more'}`,
    (n) => n >= min && n <= max && n === Math.floor(n),
  );

export const withMethod =
  (method: string): Check =>
  (value, name) =>
    typeof (value as Record<string, unknown> | undefined)?.[method] === 'function' ||
    fail(name, `an object with ${method}()`, value);

export const listOf =
  (item: Check): Check =>
  (value, name) =>
    Array.isArray(value)
      ? value.forEach((each, index) => item(each, `${name}[${index}]`))
      : fail(name, 'an array', value);

/** A `Map`, an array or a promise would pass as an object with nothing in it. */
function entriesOf(value: unknown, name: string): [string, unknown][] {
  return value && typeof value === 'object' && !(Symbol.iterator in value) && !(value instanceof Promise)
    ? Object.entries(value)
    : fail(name, 'a plain object', value);
}

export const recordOf =
  (item: Check): Check =>
  (value, name) =>
    entriesOf(value, name).forEach(([key, each]) => item(each, `${name}["${key}"]`));

/** Checks an object's fields. One that is `null` or `undefined` is not set; one with an unknown name is an error. */
export function check(
  name: string,
  value: unknown,
  fields: Record<string, Check>,
  required: string[] = [],
): void {
  for (const [key, each] of entriesOf(value, name)) {
    if (!Object.hasOwn(fields, key))
      throw new TypeError(
        `axios-quota: ${name}.${key} is not an option; expected one of ${Object.keys(fields).join(', ')}`,
      );
    if (each != null) fields[key]!(each, `${name}.${key}`);
  }
  for (const key of required) fields[key]!((value as Record<string, unknown>)[key], `${name}.${key}`);
}

/** A copy without the fields that are not set, so that defaults apply to them. */
export const given = <T extends object>(value: T) =>
  Object.fromEntries(Object.entries(value).filter(([, each]) => each != null)) as T;
