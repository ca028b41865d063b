// What in a request has limits of its own: a model, a channel, a tenant.
import type { InternalAxiosRequestConfig } from 'axios';
import { fingerprint } from '../util/fingerprint.js';
import { fieldOf } from './errors.js';

/** Where a vendor's requests name it: in a header, in the first group of a path, or in a field of the body or the query. */
export type Partition = { header: string } | { path: RegExp } | { field: string };

/** A POST that asks a model to do something. An id that is a number or a UUID is more likely a row's than a model's. */
const MODEL_IN_PATH = /\/(?:models?|openai\/deployments)\/(?![\da-f-]{20})([a-z][^/]*?)(?::[a-z]+$|\/.)/i;

/** Partitions are logged and stored, so any but a plain name, such as an address, goes by its fingerprint. */
export function partitionOf(
  where: Partition | undefined,
  path: string,
  config: InternalAxiosRequestConfig,
): string | undefined {
  const model = config.method === 'post' ? MODEL_IN_PATH.exec(path)?.[1] : undefined;
  const found = model ?? (where && find(where, path, config));
  if (typeof found !== 'string' && typeof found !== 'number') return undefined;
  const name = String(found);
  return /^[\w.:/-]{1,100}$/.test(name) ? name : fingerprint(name.toLowerCase());
}

function find(where: Partition, path: string, config: InternalAxiosRequestConfig): unknown {
  if ('header' in where) return config.headers.get(where.header);
  if ('path' in where) return where.path.exec(path)?.[1];
  const query = String(config.url).split('?')[1];
  return [config.data, config.params, query]
    .map((fields) => read(fields, where.field))
    .find((value) => value != null);
}

function read(fields: unknown, name: string): unknown {
  if (fields instanceof FormData || fields instanceof URLSearchParams) return fields.get(name);
  if (typeof fields !== 'string') return fieldOf(fields, name);
  try {
    return fieldOf(JSON.parse(fields), name);
  } catch {
    return new URLSearchParams(fields).get(name);
  }
}
