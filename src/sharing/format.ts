// What all stored records have in common: JSON, with a version. docs/stored-format.md describes them.

export const corrupt = () => new Error('the record is corrupt');

/** Throws unless the text is of a version up to `newest`, so that nothing is misread, or overwritten. */
export function parseRecord(text: string, newest: number): { version: number } {
  const record = JSON.parse(text) as { version: number };
  const { version } = record;
  if (version > newest)
    throw new Error(`the record has format version ${version}, newer than ${newest}: upgrade axios-quota`);
  if (!(version >= 1)) throw corrupt();
  return record;
}
