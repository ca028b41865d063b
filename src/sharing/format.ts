// The text of a stored record. docs/stores.md describes the format.

const VERSION = 1;

export const encode = (content: object) => JSON.stringify({ version: VERSION, ...content });

/** Throws unless the text is of this format and `valid`, so that nothing is misread, or overwritten. */
export function decode<T>(text: string, valid: (content: T) => boolean): T {
  const { version, ...content } = JSON.parse(text) as { version: number };
  if (version > VERSION)
    throw new Error(`the record has format version ${version}, newer than ${VERSION}: upgrade axios-quota`);
  if (version !== VERSION || !valid(content as T)) throw new Error('the record is corrupt');
  return content as T;
}
