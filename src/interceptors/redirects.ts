// Whether an answer from axios came after a redirect, which each adapter shows in its own way, if at all.
import axios, { type AxiosResponse, type InternalAxiosRequestConfig } from 'axios';

type Env = InternalAxiosRequestConfig['env'];
type Fetch = NonNullable<NonNullable<Env>['fetch']>;

/** What the adapters leave in `response.request`: Node's last `ClientRequest`, an `XMLHttpRequest`, or fetch's `Request`. */
interface Sent {
  res?: { responseUrl?: string };
  method?: string;
  responseURL?: string;
  redirect?: string;
}

/** Where the answer to each of the fetch adapter's requests came from. */
const fetched = new WeakMap<object, Pick<Response, 'url' | 'redirected'>>();
/** axios keeps an adapter for each fetch function, so each gets one watcher. */
const watchers = new WeakMap<Fetch, Fetch>();
const globalFetch: Fetch = (input, init) => fetch(input, init);

/** An `env` for the fetch adapter, which does not pass on the `Response` that it gets. */
export function watchingFetch(env: Env): Env {
  const send = env?.fetch ?? globalFetch;
  let watcher = watchers.get(send);
  if (!watcher) {
    watcher = async (input, init) => {
      const response = await send(input, init);
      if (typeof input === 'object')
        fetched.set(input, { url: response.url, redirected: response.redirected });
      return response;
    };
    watchers.set(send, watcher);
  }
  return { ...env, fetch: watcher };
}

export function finalUrlOf({ request }: AxiosResponse): string | undefined {
  const sent = request as Sent | undefined;
  return sent && (sent.res?.responseUrl ?? sent.responseURL ?? fetched.get(sent)?.url);
}

/** Whether the answer may be to a GET that a redirect asked for, and not to the request itself. */
export function mayBeOfRedirect(config: InternalAxiosRequestConfig, { request }: AxiosResponse): boolean {
  const sent = request as Sent | undefined;
  // A 307 or 308 keeps the method, and has carried nothing out.
  if (sent?.res && sent.method) return sent.method.toLowerCase() !== config.method;
  if (sent?.responseURL) {
    const asked = new URL(axios.getUri(config), globalThis.location?.href);
    return sent.responseURL !== asked.href.split('#')[0];
  }
  // The fetch adapter of axios before 1.12 takes no `env`, so nothing tells.
  return sent?.redirect === 'follow' && (fetched.get(sent)?.redirected ?? true);
}
