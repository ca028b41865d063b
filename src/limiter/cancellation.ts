import {
  CanceledError,
  type CancelToken,
  type GenericAbortSignal,
  type InternalAxiosRequestConfig,
} from 'axios';

type Token = CancelToken & { subscribe(listener: () => void): void };

/** Each signal or token gets one listener, however many requests share it: adding to a long list is slow, and Node warns of it. */
const watchers = new WeakMap<GenericAbortSignal | CancelToken, Set<() => void>>();

function watchersOf(source: GenericAbortSignal | CancelToken): Set<() => void> {
  let set = watchers.get(source);
  if (!set) {
    watchers.set(source, (set = new Set()));
    const notify = () => watchers.get(source)!.forEach((watcher) => watcher());
    if ('aborted' in source) source.addEventListener?.('abort', notify, { once: true });
    else (source as Token).subscribe(notify);
  }
  return set;
}

export const isCancelled = ({ signal, cancelToken }: InternalAxiosRequestConfig) =>
  Boolean(signal?.aborted || cancelToken?.reason);

export const cancellation = (config: InternalAxiosRequestConfig) =>
  (config.cancelToken?.reason as Error | undefined) ??
  Object.assign(new CanceledError<unknown>(), { config });

/** Settles as `work` does, or rejects as soon as the request is cancelled. */
export function cancellable<T>(config: InternalAxiosRequestConfig, work: T | Promise<T>): T | Promise<T> {
  const { signal, cancelToken } = config;
  if (!signal && !cancelToken) return work;
  return new Promise((resolve, reject) => {
    const sets = [signal, cancelToken].flatMap((source) => (source ? watchersOf(source) : []));
    const stop = () => sets.forEach((set) => set.delete(cancel));
    const cancel = () => {
      stop();
      reject(cancellation(config));
    };
    if (isCancelled(config)) cancel();
    else sets.forEach((set) => set.add(cancel));
    void Promise.resolve(work).then(resolve, reject).then(stop);
  });
}
