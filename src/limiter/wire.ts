// What the exchange needs of axios or fetch. Both are translated into this, and nothing below knows which it serves.
import type { AxiosResponse, InternalAxiosRequestConfig } from 'axios';

/** A request that can be put on the network. */
export interface Wire<A extends Answer = Answer> {
  config: InternalAxiosRequestConfig;
  /** Whether its body can be sent a second time. */
  replayable: boolean;
  /** Aborts, with the cause, if its body fails before it is sent. */
  broken?: AbortSignal;
  /** Resolves with the answer, whatever its status, and rejects if none came. */
  send(): Promise<A>;
}

export interface Answer {
  response: AxiosResponse;
  /** It came from a cache, and so cost nothing. */
  cached?: boolean;
  /** Where it came from, after any redirects, if the transport tells. */
  finalUrl?: string;
  /** The body as it came, as text unless the adapter has parsed it, if it is at hand. The caller can still read it. It never rejects. */
  peek(maxBytes: number): unknown;
  /** Makes `response.data` the parsed body, if it can be parsed. It never throws. */
  parse(): unknown;
  /** Whether it may be the answer to a GET that a redirect asked for, and not to the request itself. */
  mayBeOfRedirect(): boolean;
  /** Set if the body is still on its way. */
  stream?: {
    /** Calls back when the body has ended, failed or been destroyed. What it returns says whether anyone has begun to read. */
    follow(ended: () => void): () => boolean;
    /** Frees the connection by taking the body in, so that it can still be read. It may be called again, and never rejects. */
    buffer(): Promise<void>;
    /** Frees the connection of an answer that no one will see. */
    discard(): void;
  };
}
