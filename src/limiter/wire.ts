// What the exchange needs of axios or fetch. Both are translated into this, and nothing below knows which it serves.
import type { AxiosResponse, InternalAxiosRequestConfig } from 'axios';

/** A request that can be put on the network. */
export interface Wire<A extends Answer = Answer> {
  config: InternalAxiosRequestConfig;
  /** Resolves with the answer, whatever its status, and rejects if none came. */
  send(): Promise<A>;
}

export interface Answer {
  response: AxiosResponse;
  /** It came from a cache, and so cost nothing. */
  cached?: boolean;
  /** Where it came from, after any redirects, if the transport tells. */
  finalUrl?: string;
  /** Makes `response.data` the parsed body, if it can be parsed. It never throws. */
  parse(): unknown;
}
