// What the body of a failure says: its codes, its messages, and a wait. Vendors nest these in every way,
// so they are found by their fields' names, and only in the fields that hold errors: others may quote the request.
import { readReset } from './values.js';

export interface ErrorReport {
  codes: string[];
  messages: string[];
  retryAfterSeconds?: number;
  /** Set if the server says whether to try again. */
  shouldRetry?: boolean;
}

/** A body that is longer than this, in bytes or characters, is not read. */
export const MAX_BODY_SIZE = 1_000_000;
/** No more than this many values of a body are looked at, nor more of a text than this many characters. */
const MAX_VALUES = 200;
const MAX_TEXT = 2000;

// These match a field's name in lower case, less all but its letters.
const HOLDS_ERRORS = /^((inner)?errors?|details?|extensions|fault|parameters|responsemetadata)$/;
const CODE = /^((err|error|status)?(code|type|reason|status)|errors?|tag)$/;
const MESSAGE = /^(error)?message$/;
const WAIT = /^retry(?:after|in|delay)(?:in)?(?:(ms|millis|milliseconds)|s|secs?|seconds)?$/;
const SHOULD_RETRY = /(shouldretry|retryable|retriable)$/;

const XML_CODE = /<Code>([\w.]{1,100})<\/Code>/;
const TIME_IN_MESSAGE = /retry after (\d{4}-\d\d-\d\dT[\d:.]{8,15}Z)/i;

const lettersOf = (name: string) =>
  name
    .slice(0, 100)
    .replace(/[^a-z]/gi, '')
    .toLowerCase();

/** A body as JSON, where it is that. Otherwise it is left as it is. */
export function parseBody(body: unknown): unknown {
  if (typeof body !== 'string') return body;
  try {
    return body.length > MAX_BODY_SIZE ? undefined : JSON.parse(body.trim());
  } catch {
    return body;
  }
}

/** Reads a body from `parseBody`, and the headers that repeat what a body would say. It never throws. */
export function readError(body: unknown, headers: Record<string, string>, serverNow: () => number) {
  const report: ErrorReport = { codes: [], messages: [] };
  const waitOf = (value: unknown) => readReset(value, serverNow)?.resetSeconds;

  for (const [name, value] of Object.entries(headers)) {
    if (/-error(-?type|-?code)?$/.test(name)) report.codes.push(value.slice(0, MAX_TEXT));
    if (SHOULD_RETRY.test(lettersOf(name))) report.shouldRetry ??= booleanOf(value);
  }
  const xmlCode = typeof body === 'string' && XML_CODE.exec(body.slice(0, MAX_TEXT))?.[1];
  if (xmlCode) report.codes.push(xmlCode);

  for (const [name, value] of errorFields(body)) {
    const text = typeof value === 'string' || typeof value === 'number' ? `${value}`.slice(0, MAX_TEXT) : '';
    const wait = WAIT.exec(name);
    // Protocol buffers write a duration as an object.
    if (wait) report.retryAfterSeconds ??= waitOf(wait[1] ? `${text}ms` : text || fieldOf(value, 'seconds'));
    else if (SHOULD_RETRY.test(name)) report.shouldRetry ??= booleanOf(value);
    else if (text && CODE.test(name)) report.codes.push(text);
    else if (text && MESSAGE.test(name)) report.messages.push(text);
  }
  for (const message of report.messages)
    report.retryAfterSeconds ??= waitOf(TIME_IN_MESSAGE.exec(message)?.[1]);
  return report;
}

/** The fields of a body and of the errors in it, outermost first. The items of a list go by the list's name. */
function errorFields(body: unknown): [name: string, value: unknown][] {
  const fields: [string, unknown][] = [['', body]];
  for (const [name, value] of fields) {
    if (typeof value !== 'object' || !value || (name && !HOLDS_ERRORS.test(name))) continue;
    const room = MAX_VALUES - fields.length;
    if (Array.isArray(value)) for (const item of value.slice(0, room)) fields.push([name, item]);
    else
      for (const key of Object.keys(value).slice(0, room))
        fields.push([lettersOf(key) || '-', fieldOf(value, key)]);
  }
  return fields;
}

/** The value at a path in a body of any shape, or `undefined`. */
export const fieldOf = (body: unknown, ...path: (string | number)[]) =>
  path.reduce((value, name) => (Object(value) as Record<string, unknown>)[name], body);

function booleanOf(value: unknown): boolean | undefined {
  if (typeof value === 'boolean') return value;
  return typeof value === 'string' && /^(true|false)$/i.test(value) ? /^t/i.test(value) : undefined;
}
