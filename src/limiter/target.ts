// Where a request goes, and whose budget it spends there.
import axios, { type InternalAxiosRequestConfig } from 'axios';
import { string } from '../model/checks.js';
import type { Settings } from './settings.js';
import { fingerprint } from '../util/fingerprint.js';
import { memo } from '../util/memo.js';

type Config = Pick<InternalAxiosRequestConfig, 'url' | 'baseURL'> & { allowAbsoluteUrls?: boolean };

const isCredentialHeader = memo((name) =>
  /^(x-)?authorization$|api[-_]?(key|token)|(access|auth|private|bot|app|user|server|riot|figma)-(token|key)$|^(x-)?token$|subscription-key$/i.test(
    name,
  ),
);

/** Authorization that differs on each request (AWS, OAuth 1, Digest and the like) would make each one a new key. */
const SIGNED = /(signature|nonce) ?=|^(aws|digest|hawk|hmac|sharedkey|negotiate|ntlm)\S* /i;

/** A URL, less its query. */
export interface Target {
  origin: string;
  host: string;
  /** `user:password`, if the URL has them. */
  login: string;
  path: string;
}

const ABSOLUTE = /^(?:[a-z][a-z\d+.-]*:)?\/\//i;

/** Where a request goes, as axios will join it. */
export function targetOf({ url, baseURL, allowAbsoluteUrls }: Config): Target {
  const own = String(url ?? '').trim();
  const joined = baseURL && (allowAbsoluteUrls === false || !ABSOLUTE.test(own));
  try {
    const { origin, host, username, password, pathname } = new URL(
      !joined ? own : own ? `${baseURL.replace(/\/$/, '')}/${own.replace(/^\/+/, '')}` : baseURL,
      globalThis.location?.href ?? 'http://localhost',
    );
    return { origin, host, login: username && `${username}:${password}`, path: pathname };
  } catch {
    // The adapter will reject it, with a better message than ours.
    return { origin: '', host: '', login: '', path: '/' };
  }
}

/** The whole URL, with its query. It is for telling calls apart, and never for showing. */
export function addressOf(config: InternalAxiosRequestConfig): string {
  const { url, baseURL, allowAbsoluteUrls, paramsSerializer } = config;
  try {
    return axios.getUri({
      url,
      baseURL,
      allowAbsoluteUrls,
      paramsSerializer,
      params: config.params as unknown,
    });
  } catch {
    // The adapter will reject it.
    return String(url);
  }
}

export function stateKeyOf(
  config: InternalAxiosRequestConfig,
  url: Target,
  settings: Settings,
  anonymous = false,
): string {
  const own = config.rateLimit && config.rateLimit.stateKey;
  if (own) return own;
  if (!settings.trackStatePerEndpoint) return 'default';
  if (settings.stateKeyExtractor) {
    const key = settings.stateKeyExtractor(config);
    string(key, 'the result of stateKeyExtractor');
    return key;
  }

  if (anonymous) return url.host;

  const { auth, headers } = config;
  let credential = auth ? `${auth.username}:${auth.password}` : url.login;
  // Sorted, so that the order in which they were set does not matter.
  for (const name of Object.keys(headers).filter(isCredentialHeader).sort()) {
    const value = String(headers[name] || '');
    if (!SIGNED.test(value)) credential += value;
  }
  return credential ? `${url.host}#${fingerprint(credential)}` : url.host;
}
