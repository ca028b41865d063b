// A `Response` as an answer. The caller gets that very object, so its body is only ever read through a clone.
import { AxiosHeaders, type AxiosResponse, type InternalAxiosRequestConfig } from 'axios';
import type { Answer } from '../limiter/wire.js';
import { mayBeAnError, textOf } from './peek.js';
import { BODY_MS, ignore, isWebStream, MAX_REFUSAL_BYTES, READ_AHEAD_BYTES, readBody } from './streams.js';

export type FetchAnswer = Answer & { raw: Response };

/** Under this name Node shows when a web stream has closed, which no standard does short of locking it. */
const CLOSED = Symbol.for('nodejs.webstream.isClosedPromise');
type Body = ReadableStream & { [CLOSED]?: { promise: Promise<void> } };

export const isJson = (headers: Headers) => /[/+]json *(;|$)/i.test(headers.get('content-type') ?? '');

export function plainHeaders(headers: Headers): AxiosHeaders {
  const fields = new AxiosHeaders();
  headers.forEach((value, name) => void fields.set(name, value));
  return fields;
}

export function answerOf(config: InternalAxiosRequestConfig, raw: Response): FetchAnswer {
  const { status, statusText, headers, body } = raw;
  const response: AxiosResponse = { status, statusText, headers: plainHeaders(headers), data: body, config };
  const isStream = isWebStream(body);
  const readClone = (maxBytes: number, maxMs: number) => readBody(raw.clone().body!, maxBytes, maxMs);
  let buffering: ReturnType<typeof readClone> | undefined;
  const discard = () => {
    buffering?.stop();
    raw.body!.cancel().catch(ignore);
  };

  const stream: Answer['stream'] = {
    follow(ended) {
      const isWatchable = CLOSED in raw.body!;
      const { isWhole, stop } = readClone(READ_AHEAD_BYTES, isWatchable ? Infinity : BODY_MS);
      void isWhole.then((isWhole) => (isWhole || !isWatchable) && ended());
      void (raw.body as Body)[CLOSED]?.promise.catch(ignore).then(stop).then(ended);
      return () => raw.bodyUsed || raw.body!.locked;
    },
    async buffer() {
      buffering ??= readClone(MAX_REFUSAL_BYTES, BODY_MS);
      if (!(await buffering.isWhole)) discard();
    },
    discard,
  };

  let text: Promise<string | undefined> | undefined;
  async function peek(maxBytes: number): Promise<string | undefined> {
    if (!isStream || !mayBeAnError(headers.get('content-type'), headers.get('content-length'), maxBytes))
      return undefined;
    try {
      text = textOf(raw.clone().body!, maxBytes);
      response.data = raw.body;
      return await text;
    } catch {
      // The caller meets the same fault when it reads the body.
      return undefined;
    }
  }

  let parsing: Promise<void> | undefined;
  async function parse(): Promise<void> {
    const json = isJson(headers) ? ((await text) ?? (await peek(Infinity))) : undefined;
    try {
      if (json !== undefined) response.data = JSON.parse(json) as unknown;
    } catch {
      // As above.
    }
  }

  const mayBeOfRedirect = () => raw.redirected;
  return {
    raw,
    response,
    finalUrl: raw.url,
    peek,
    parse: () => (parsing ??= parse()),
    mayBeOfRedirect,
    stream: isStream ? stream : undefined,
  };
}
