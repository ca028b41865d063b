// Bodies that are streams, of Node or of the web.
import type { Answer } from '../limiter/wire.js';

/** The part of a Node stream that we use. The main entry imports nothing of Node's. */
interface NodeStream {
  pipe: unknown;
  errored?: unknown;
  destroyed?: boolean;
  readableEnded?: boolean;
  readableDidRead?: boolean;
  readableFlowing?: boolean | null;
  on(event: string, listener: (error?: unknown) => void): unknown;
  destroy?(): unknown;
}

const isNodeStream = (body: unknown): body is NodeStream =>
  typeof (body as NodeStream | undefined)?.pipe === 'function';
const isWebStream = (body: unknown): body is ReadableStream<Uint8Array> =>
  typeof (body as ReadableStream | undefined)?.getReader === 'function';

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

/** How to follow a response's body, if it is a stream. The end of a web stream cannot be seen from outside, so that one is `replace`d. */
export function streamOf(
  body: () => unknown,
  replace: (followed: ReadableStream<Uint8Array>) => void,
): Answer['stream'] {
  const first = body();
  if (isWebStream(first)) {
    const source = () => body() as ReadableStream<Uint8Array>;
    return {
      discard: () =>
        void source()
          .cancel()
          .catch(() => {}),
      follow(ended) {
        const followed = followWeb(source(), ended);
        replace(followed);
        return () => followed.locked;
      },
    };
  }
  if (!isNodeStream(first)) return undefined;
  // It may fail while we hold it, before the caller can listen.
  first.on('error', () => {});
  return {
    discard: () => void first.destroy?.(),
    follow(ended) {
      for (const event of ['end', 'close', 'error']) first.on(event, ended);
      if (first.destroyed) queueMicrotask(ended);
      return () => Boolean(first.readableDidRead || first.readableFlowing);
    },
  };
}

/** A small body is taken in at once, and so frees its slot even if no one reads it. */
const READ_AHEAD_BYTES = 65_536;

function followWeb(source: ReadableStream<Uint8Array>, ended: () => void): ReadableStream<Uint8Array> {
  const { readable, writable } = new TransformStream<Uint8Array, Uint8Array>(
    {},
    undefined,
    new ByteLengthQueuingStrategy({ highWaterMark: READ_AHEAD_BYTES }),
  );
  source.pipeTo(writable).then(ended, ended);
  return readable;
}
