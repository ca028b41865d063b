// Where a request goes, and whose budget it spends there.
import { sha256 } from '@noble/hashes/sha2';
import { bytesToHex } from '@noble/hashes/utils';
import type { AxiosResponse, InternalAxiosRequestConfig } from 'axios';
import { string } from '../checks.js';
import type { RequestOptions } from '../options.js';
import type { Settings } from '../settings.js';
import { memo } from '../util/memo.js';

type Config = Pick<InternalAxiosRequestConfig, 'url' | 'baseURL'> & { allowAbsoluteUrls?: boolean };

const isCredentialHeader = memo((name) =>
  /^(x-)?authorization$|api[-_]?(key|token)|(access|auth|private|bot|app|user|server|riot|figma)-(token|key)$|^(x-)?token$|subscription-key$/i.test(
    name,
  ),
);

/** Authorization that differs on each request (AWS, OAuth 1, Digest and the like) would make each one a new key. */
const SIGNED = /(signature|nonce) ?=|^(aws|digest|hawk|hmac|sharedkey|negotiate|ntlm)\S* /i;

const fingerprint = memo((credential) => bytesToHex(sha256(credential)).slice(0, 12));
const isSigned = memo((value) => SIGNED.test(value));

/** The request's URL, as axios will join it. `getUri` does the same at many times the cost. */
export function urlOf({ url = '', baseURL, allowAbsoluteUrls }: Config): URL {
  let full = String(url);
  if (baseURL && (allowAbsoluteUrls === false || !/^([a-z][a-z\d+.-]*:)?\/\//i.test(full))) {
    full = full ? `${baseURL.replace(/\/$/, '')}/${full.replace(/^\/+/, '')}` : baseURL;
  }
  try {
    return /^https?:/.test(full)
      ? new URL(full)
      : new URL(full, globalThis.location?.href ?? 'http://localhost');
  } catch {
    // The adapter will reject it, with a better message than ours.
    return new URL('http://invalid');
  }
}

export function stateKeyOf(
  config: InternalAxiosRequestConfig,
  url: URL,
  settings: Settings,
  anonymous = false,
): string {
  const own = config.rateLimit && (config.rateLimit as RequestOptions).stateKey;
  if (own) return own;
  if (!settings.trackStatePerEndpoint) return 'default';
  if (settings.stateKeyExtractor) {
    const key = settings.stateKeyExtractor(config);
    string(key, 'the result of stateKeyExtractor');
    return key;
  }

  if (anonymous) return url.host;

  const { auth, headers } = config;
  const credentials: string[] = [];
  if (auth ?? url.username) credentials.push(`${(auth ?? url).username}:${(auth ?? url).password}`);
  for (const name of Object.keys(headers)) {
    const value = isCredentialHeader(name) && (headers[name] as string | undefined);
    if (value && !isSigned(String(value))) credentials.push(String(value));
  }
  return credentials.length ? `${url.host}#${fingerprint(credentials.sort().join('\n'))}` : url.host;
}

/** Where a response came from, if a redirect took it to another host. The fetch adapter does not tell. */
export function redirectOf(response: AxiosResponse, asked: URL): URL | undefined {
  const request = response.request as { res?: { responseUrl?: string }; responseURL?: string } | undefined;
  const last = request?.res?.responseUrl ?? request?.responseURL;
  if (!last || last.startsWith(`${asked.origin}/`)) return undefined;
  const url = urlOf({ url: last });
  return url.host === asked.host || !/^https?:/.test(last) ? undefined : url;
}
