// fetch, translated onto the exchange.
import type { InternalAxiosRequestConfig } from 'axios';
import type { Core } from '../limiter/core.js';
import { exchange } from '../limiter/exchange.js';
import type { FetchOptions } from '../limiter/limiter.js';
import { notify } from '../limiter/notices.js';
import { checkRequestOptions } from '../limiter/settings.js';
import type { Wire } from '../limiter/wire.js';
import { callable, check } from '../model/checks.js';
import { checkQuotaKey } from '../quota/pricing.js';
import { answerOf, isJson, plainHeaders, type FetchAnswer } from './fetch-answer.js';
import { snapshot } from './snapshot.js';
import { isOneShot, watchUpload } from './streams.js';

export function createFetch(core: Core, options: FetchOptions): typeof fetch {
  check('createFetch options', options, {
    quotaKey: checkQuotaKey,
    rateLimit: (value) => value === false || checkRequestOptions(value),
    fetch: callable,
  });
  // Taken now, so that the result can replace the global one.
  const send = options.fetch ?? fetch;

  return async (input, init) => {
    const wire = await fetchWire(send, snapshot(input), readInit(init), options);
    const signal = wire.config.signal as AbortSignal | undefined;
    try {
      const { answer, notices } = await exchange(core, wire);
      if (notices) await notify(core.settings, notices);
      signal?.throwIfAborted();
      Reflect.defineProperty(answer.raw, 'throttling', {
        value: answer.response.throttling,
        configurable: true,
      });
      return answer.raw;
    } catch (error) {
      throw signal?.aborted ? signal.reason : error;
    }
  };
}

/** fetch reads inherited fields too, as when it is given a `Request` for its options. It copies bytes at once. */
function readInit(init: RequestInit | undefined): RequestInit {
  const copy: Record<string, unknown> = {};
  for (const name in init) copy[name] = init[name as keyof RequestInit];
  const { body } = copy;
  if (ArrayBuffer.isView(body))
    copy.body = new Uint8Array(body.buffer, body.byteOffset, body.byteLength).slice();
  else if (body) copy.body = body instanceof ArrayBuffer ? body.slice(0) : snapshot(body);
  return copy;
}

/** Takes the bytes out of a `Request`, as fetch would, so that they can be sent again. A stream is left in it. */
function takeBody(request: Request): Promise<ArrayBuffer> | undefined {
  try {
    // In this mode the standard refuses a body that was given as a stream, and leaves it untouched.
    return copyOf(request, request, { method: 'POST', mode: 'no-cors' }).arrayBuffer();
  } catch {
    return undefined;
  }
}

/** Of the class of `request`, which may not be the global one. */
const copyOf = (request: Request, input: RequestInfo, init?: RequestInit) =>
  new (request.constructor as typeof Request)(input, init);

async function fetchWire(
  send: typeof fetch,
  input: RequestInfo | URL,
  init: RequestInit,
  { quotaKey, rateLimit }: FetchOptions,
): Promise<Wire<FetchAnswer>> {
  const request = typeof input === 'object' && 'url' in input ? input : undefined;
  const url = request?.url ?? (input as string | URL).toString();
  const headers = new Headers(init.headers ?? request?.headers);
  const hasBody =
    request && request.body !== null && !/^(GET|HEAD)$/.test(request.method) && init.body == null;
  const bytes = hasBody ? await takeBody(request) : undefined;
  const body = init.body ?? (bytes && isJson(headers) ? new TextDecoder().decode(bytes) : undefined);
  const config: InternalAxiosRequestConfig = {
    url,
    method: (init.method ?? request?.method ?? 'get').toLowerCase(),
    headers: plainHeaders(headers),
    data: body,
    signal: (init.signal === undefined ? request?.signal : init.signal) ?? undefined,
    quotaKey,
    rateLimit,
  };
  // Any option resets the referrer of a `Request`, and ours must not.
  const isBare = request && Object.values(init).every((value) => value === undefined);
  const referrer = isBare && { referrer: request.referrer, referrerPolicy: request.referrerPolicy };

  return {
    config,
    replayable: hasBody ? bytes !== undefined : !isOneShot(init.body),
    broken: watchUpload(init.body),
    async send() {
      // `beforeSend` may have changed the URL, the headers or the body.
      let target = request && bytes ? copyOf(request, request, { body: bytes }) : input;
      if (config.url !== url)
        target = request ? copyOf(request, config.url!, target as Request) : config.url!;
      const raw = await send(target, {
        ...init,
        ...referrer,
        headers: config.headers.toJSON(true),
        ...(config.data !== body && { body: config.data as BodyInit }),
        // A copy of a `Request` stops following its signal once it is collected.
        ...(config.signal && { signal: config.signal as AbortSignal }),
      });
      return answerOf(config, raw);
    },
  };
}
