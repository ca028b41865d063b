// fetch, translated onto the exchange.
import { AxiosHeaders, type AxiosResponse, type InternalAxiosRequestConfig } from 'axios';
import type { Core } from '../limiter/core.js';
import { exchange } from '../limiter/exchange.js';
import type { FetchOptions } from '../limiter/limiter.js';
import { notify } from '../limiter/notices.js';
import { checkRequestOptions } from '../limiter/settings.js';
import type { Answer } from '../limiter/wire.js';
import { callable, check } from '../model/checks.js';
import { within } from '../util/timeout.js';

/** A JSON body that takes longer than this is a stream, and its caller must not wait for the end of it. */
const BODY_MS = 2000;

const isJson = (headers: Headers) => /[/+]json *(;|$)/i.test(headers.get('content-type') ?? '');

export function createFetch(core: Core, options: FetchOptions): typeof fetch {
  check('createFetch options', options, {
    quotaKey: () => {},
    rateLimit: (value) => value === false || checkRequestOptions(value),
    fetch: callable,
  });
  // Taken now, so that the result can replace the global one.
  const send = options.fetch ?? fetch;

  return async (input, init) => {
    const request = typeof input === 'object' && 'url' in input ? input : undefined;
    const signal = init?.signal === undefined ? request?.signal : init.signal;
    const headers = new Headers(init?.headers ?? request?.headers);
    const url = request?.url ?? String(input);
    const body = init?.body ?? (request?.body && isJson(headers) ? await request.clone().text() : undefined);
    const config: InternalAxiosRequestConfig = {
      url,
      method: (init?.method ?? request?.method ?? 'get').toLowerCase(),
      headers: plain(headers),
      data: body,
      signal: signal ?? undefined,
      quotaKey: options.quotaKey,
      rateLimit: options.rateLimit,
    };

    async function sendOnce(): Promise<Answer & { raw: Response }> {
      // `beforeSend` may have changed the URL, the headers or the body.
      const target = config.url === url ? input : request ? new Request(config.url!, request) : config.url!;
      const raw = await send(target, {
        ...init,
        headers: config.headers.toJSON(true),
        ...(config.data !== body && { body: config.data as BodyInit }),
      });
      const { status, statusText } = raw;
      const response: AxiosResponse = {
        status,
        statusText,
        headers: plain(raw.headers),
        data: raw.body,
        config,
      };
      return { raw, response, finalUrl: raw.url, parse: () => parse(raw, response) };
    }

    try {
      const { answer, notices } = await exchange(core, { config, send: sendOnce });
      if (notices) await notify(core.settings, notices);
      return answer.raw;
    } catch (error) {
      throw signal?.aborted ? signal.reason : error;
    }
  };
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
    response.data = await within<unknown>(raw.clone().json(), BODY_MS, () => new Error());
  } catch {
    // The caller meets the same fault when it reads the body.
  }
}
