// Bodies that are streams, of Node or of the web.
import type { AxiosResponse } from 'axios';
import type { Answer } from '../limiter/wire.js';
import { within } from '../util/timeout.js';

/** The part of a Node stream that we use. The main entry imports nothing of Node's. */
interface NodeStream extends AsyncIterable<Uint8Array> {
  constructor: { from(chunks: Uint8Array[], options: object): NodeStream };
  pipe: unknown;
  errored?: unknown;
  destroyed?: boolean;
  readableEnded?: boolean;
  readableDidRead?: boolean;
  readableFlowing?: boolean | null;
  readableLength?: number;
  readableBuffer?: Iterable<Uint8Array<ArrayBuffer>>;
  on(event: string, listener: (error?: unknown) => void): unknown;
  destroy?(): unknown;
}

type WebStream = ReadableStream<Uint8Array<ArrayBuffer>>;

/** A body that takes longer than this is a stream, and no one is to wait for the end of it. */
export const BODY_MS = 2000;
/** A refusal's body is kept up to this size. */
export const MAX_REFUSAL_BYTES = 4_000_000;
/** A body up to this size is taken in at once, and so frees its slot even if no one reads it. */
export const READ_AHEAD_BYTES = 65_536;

export const isNodeStream = (body: unknown): body is NodeStream =>
  typeof (body as NodeStream | undefined)?.pipe === 'function';
export const isWebStream = (body: unknown): body is WebStream =>
  typeof (body as ReadableStream | undefined)?.getReader === 'function';

export const ignore = () => {};

/** Whether a request's body is used up by being sent. */
export const isOneShot = (body: unknown) =>
  isNodeStream(body) || isWebStream(body) || Symbol.asyncIterator in Object(body);

/**
 * An upload that fails while it waits has no listener yet, and would crash the process.
 * The signal aborts if it fails, or is destroyed before it has been read.
 */
export function watchUpload(body: unknown): AbortSignal | undefined {
  if (!isNodeStream(body)) return undefined;
  const broken = new AbortController();
  const closed = () =>
    body.readableEnded ||
    broken.abort(body.errored ?? new Error('The request body was destroyed before it was sent'));
  body.on('error', (error) => broken.abort(error));
  body.on('close', closed);
  if (body.destroyed) closed();
  return broken.signal;
}

/** Reads a stream to its end, unless that takes over `maxBytes` or `maxMs`, or it fails or is stopped. Either way it is then closed. */
export function readBody(body: NodeStream | WebStream, maxBytes: number, maxMs: number) {
  const reader = isWebStream(body) ? body.getReader() : undefined;
  const iterator = isNodeStream(body) ? body[Symbol.asyncIterator]() : undefined;
  const stop = () => void (reader ? reader.cancel().catch(ignore) : (body as NodeStream).destroy?.());
  const chunks: Uint8Array<ArrayBuffer>[] = [];
  const readAll = async () => {
    for (let bytes = 0; bytes <= maxBytes; bytes += chunks.at(-1)!.length) {
      const next = await (reader?.read() ?? iterator!.next());
      if (next.done) return true;
      chunks.push(next.value as Uint8Array<ArrayBuffer>);
    }
    return false;
  };
  const isWhole = Promise.resolve(
    within(
      readAll().catch(() => false),
      maxMs,
      () => false,
    ),
  ).finally(stop);
  return { chunks, isWhole, stop };
}

/** How to follow the body of an axios response, if it is a stream. */
export function streamOf(response: AxiosResponse<unknown>): Answer['stream'] {
  if (!isWebStream(response.data) && !isNodeStream(response.data)) return undefined;
  // It may fail while we hold it, before the caller can listen.
  if (isNodeStream(response.data)) response.data.on('error', ignore);
  // A peek may have replaced it.
  const bodyOf = () => response.data as NodeStream | WebStream;
  let reading: ReturnType<typeof readBody> | undefined;
  return {
    follow(ended) {
      const body = bodyOf();
      return isNodeStream(body) ? followNode(body, ended) : followWeb(response, body, ended);
    },
    async buffer() {
      const body = bodyOf();
      const { chunks, isWhole } = (reading ??= readBody(body, MAX_REFUSAL_BYTES, BODY_MS));
      await isWhole;
      response.data = isNodeStream(body)
        ? body.constructor.from(chunks, { objectMode: false })
        : new Blob(chunks).stream();
    },
    discard: () => reading?.stop(),
  };
}

function followNode(body: NodeStream, ended: () => void): () => boolean {
  for (const event of ['end', 'close', 'error']) body.on(event, ended);
  if (body.destroyed) queueMicrotask(ended);
  return () => Boolean(body.readableDidRead || body.readableFlowing);
}

/** The end of a web stream cannot be seen from outside, so it is replaced. */
function followWeb(response: AxiosResponse, body: WebStream, ended: () => void): () => boolean {
  const strategy = new ByteLengthQueuingStrategy({ highWaterMark: READ_AHEAD_BYTES });
  const { readable, writable } = new TransformStream<Uint8Array, Uint8Array>({}, undefined, strategy);
  body.pipeTo(writable).then(ended, ended);
  response.data = readable;
  return () => readable.locked;
}
