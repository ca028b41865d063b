// fetch, translated onto the exchange.
import { AxiosHeaders, type AxiosResponse, type InternalAxiosRequestConfig } from 'axios';
import type { Core } from '../limiter/core.js';
import { exchange } from '../limiter/exchange.js';
import type { FetchOptions } from '../limiter/limiter.js';
import { notify } from '../limiter/notices.js';
import { checkRequestOptions } from '../limiter/settings.js';
import type { Answer, Wire } from '../limiter/wire.js';
import { callable, check } from '../model/checks.js';
import { checkQuotaKey } from '../quota/pricing.js';
import { isOneShot, streamOf, watchUpload } from './streams.js';
import { within } from '../util/timeout.js';

/** A JSON body that takes longer than this is a stream, and its caller must not wait for the end of it. */
const BODY_MS = 2000;

const isJson = (headers: Headers) => /[/+]json *(;|$)/i.test(headers.get('content-type') ?? '');

export function createFetch(core: Core, options: FetchOptions): typeof fetch {
  check('createFetch options', options, {
    quotaKey: checkQuotaKey,
    rateLimit: (value) => value === false || checkRequestOptions(value),
    fetch: callable,
  });
  // Taken now, so that the result can replace the global one.
  const send = options.fetch ?? fetch;

  return async (input, init) => {
    const wire = await fetchWire(send, input, init, options);
    try {
      const { answer, notices } = await exchange(core, wire);
      if (notices) await notify(core.settings, notices);
      return answer.raw;
    } catch (error) {
      const signal = wire.config.signal as AbortSignal | undefined;
      throw signal?.aborted ? signal.reason : error;
    }
  };
}

type FetchAnswer = Answer & { raw: Response };

async function fetchWire(
  send: typeof fetch,
  input: RequestInfo | URL,
  init: RequestInit | undefined,
  { quotaKey, rateLimit }: FetchOptions,
): Promise<Wire<FetchAnswer>> {
  const request = typeof input === 'object' && 'url' in input ? input : undefined;
  const url = typeof input === 'object' && 'url' in input ? input.url : String(input);
  const headers = new Headers(init?.headers ?? request?.headers);
  const body = init?.body ?? (request?.body && isJson(headers) ? await request.clone().text() : undefined);
  const config: InternalAxiosRequestConfig = {
    url,
    method: (init?.method ?? request?.method ?? 'get').toLowerCase(),
    headers: plain(headers),
    data: body,
    signal: (init?.signal === undefined ? request?.signal : init.signal) ?? undefined,
    quotaKey,
    rateLimit,
  };

  return {
    config,
    replayable: !isOneShot(init?.body),
    broken: watchUpload(init?.body),
    async send() {
      // Sending a `Request` uses up its body, and `beforeSend` may have changed the URL, the headers or the body.
      const copy = request?.body && !init?.body ? request.clone() : request;
      const target =
        config.url === url ? (copy ?? input) : copy ? new Request(config.url!, copy) : config.url!;
      const raw = await send(target, {
        ...init,
        headers: config.headers.toJSON(true),
        ...(config.data !== body && { body: config.data as BodyInit }),
        // A clone stops following its signal once it is collected.
        ...(config.signal && { signal: config.signal as AbortSignal }),
      });
      return answerOf(config, raw);
    },
  };
}

function answerOf(config: InternalAxiosRequestConfig, raw: Response): FetchAnswer {
  const { status, statusText, headers, url, redirected, type } = raw;
  const response: AxiosResponse = { status, statusText, headers: plain(headers), data: raw.body, config };
  const answer: FetchAnswer = {
    raw,
    response,
    finalUrl: url,
    parse: () => parse(raw, response),
    mayBeOfRedirect: () => redirected,
    stream: streamOf(
      () => raw.body,
      (followed) => {
        const origin = {
          url: { value: url },
          redirected: { value: redirected },
          type: { value: type },
          headers: { value: headers },
        };
        answer.raw = Object.defineProperties(new Response(followed, raw), origin);
      },
    ),
  };
  return answer;
}

function plain(headers: Headers): AxiosHeaders {
  const fields = new AxiosHeaders();
  headers.forEach((value, name) => void fields.set(name, value));
  return fields;
}

/** Reads a copy, so that the caller's body stays unread. */
async function parse(raw: Response, response: AxiosResponse): Promise<void> {
  if (!isJson(raw.headers)) return;
  try {
    response.data = await within(raw.clone().json() as Promise<unknown>, BODY_MS, () => raw.body);
  } catch {
    // The caller meets the same fault when it reads the body.
  }
}
