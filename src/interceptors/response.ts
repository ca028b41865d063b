import type { AxiosError, AxiosResponse, InternalAxiosRequestConfig } from 'axios';
import { isCancelled } from '../limiter/cancellation.js';
import type { Core } from '../limiter/core.js';
import type { Ending } from '../limiter/exchange.js';
import { withoutRetries } from '../model/errors.js';
import { notify, type Notices } from '../limiter/notices.js';
import type { AxiosAnswer } from './axios-wire.js';

/** The callbacks owed for each response that is on its way to the response interceptor. */
const owed = new WeakMap<AxiosResponse, Notices>();

/** Hands the end of an exchange back to axios, as the adapter would have. */
export async function deliver(
  core: Core,
  config: InternalAxiosRequestConfig,
  { answer, notices, givenUp }: Ending<AxiosAnswer>,
  isFirstToSee: () => boolean,
): Promise<AxiosResponse> {
  const { response, error, transforms } = answer;
  // Or a retry plugin would start the waiting all over again.
  if (givenUp && error) error.config = withoutRetries(config);
  if (transforms === 'done') skipTransformsOnce(config);
  if (notices) {
    // The response interceptor may never see it: one ahead of ours can retry or unwrap, and a failed transform or a cancellation drops it.
    if (transforms === 'done' && isFirstToSee() && !isCancelled({ config })) owed.set(response, notices);
    else await notify(core.settings, notices);
  }
  if (error) throw error;
  return response;
}

/** The response interceptor: fires the callbacks owed for a response. */
export function interceptResponse(
  core: Core,
  response: AxiosResponse,
): AxiosResponse | Promise<AxiosResponse> {
  const notices = owed.get(response);
  if (!notices) return response;
  owed.delete(response);
  return notify(core.settings, notices).then(() => response);
}

export async function interceptError(core: Core, error: AxiosError | undefined): Promise<never> {
  if (error?.response) await interceptResponse(core, error.response);
  throw error as Error;
}

function skipTransformsOnce(config: InternalAxiosRequestConfig): void {
  const { transformResponse } = config;
  config.transformResponse = (data: unknown) => {
    config.transformResponse = transformResponse;
    return data;
  };
}
