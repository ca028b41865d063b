// Looks at a response's body, and leaves all of it for the caller.
import type { AxiosResponse } from 'axios';
import { sleep } from '../util/alarm.js';
import { BODY_MS, isNodeStream, isWebStream, readBody } from './streams.js';

/** How often, and for how long, to look whether a Node stream has the start of its body. */
const LOOKS = 20;
const LOOK_MS = 10;

/** Whether a body that is still on its way is worth waiting for. */
export function mayBeAnError(type: unknown, length: unknown, maxBytes: number): boolean {
  const isDocument = !type || /json *(;|$)|xml|text\/plain|amz-json/i.test(type as string);
  return isDocument && length !== '0' && !(Number(length) > maxBytes);
}

/** The text of a stream that is ours to use up, if it ends in time. */
export async function textOf(body: ReadableStream, maxBytes: number): Promise<string | undefined> {
  const { chunks, isWhole } = readBody(body, maxBytes, BODY_MS);
  return (await isWhole) ? new Blob(chunks).text() : undefined;
}

/** The body of an axios response of any `responseType`. Of a Node stream it is the part that has come in by itself. */
export async function peekAt(response: AxiosResponse<unknown>, maxBytes: number): Promise<unknown> {
  const { data, headers } = response;
  if (data instanceof Blob) return data.size > maxBytes ? undefined : data.text();
  if (ArrayBuffer.isView(data) || data instanceof ArrayBuffer)
    return data.byteLength > maxBytes ? undefined : new TextDecoder().decode(data);
  if (!isNodeStream(data) && !isWebStream(data)) return data;

  if (!mayBeAnError(headers['content-type'], headers['content-length'], maxBytes)) return undefined;
  if (isWebStream(data)) {
    const [theirs, ours] = data.tee();
    response.data = theirs;
    return textOf(ours, maxBytes);
  }
  for (let look = 0; look < LOOKS && !data.readableLength; look++) await sleep(LOOK_MS);
  return new Blob([...(data.readableBuffer ?? [])]).text();
}
