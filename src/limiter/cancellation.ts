import { CanceledError, type CancelToken, type GenericAbortSignal } from 'axios';
import type { Wire } from './wire.js';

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

type Cancellable = Pick<Wire, 'broken'> & { config: Pick<Wire['config'], 'signal' | 'cancelToken'> };

export const isCancelled = ({ config, broken }: Cancellable) =>
  Boolean(config.signal?.aborted || config.cancelToken?.reason || broken?.aborted);

const cancellation = ({ config, broken }: Cancellable): unknown =>
  broken?.reason ?? config.cancelToken?.reason ?? Object.assign(new CanceledError<unknown>(), { config });

export function throwIfCancelled(wire: Cancellable): void {
  if (isCancelled(wire)) throw cancellation(wire);
}

/** Settles as `work` does, or rejects as soon as the request is cancelled or its body breaks. */
export function cancellable<T>(wire: Cancellable, work: T | Promise<T>): T | Promise<T> {
  const sources = [wire.config.signal, wire.config.cancelToken, wire.broken].flatMap(
    (source) => source ?? [],
  );
  if (!sources.length) return work;
  return new Promise((resolve, reject) => {
    const sets = sources.map(watchersOf);
    const stop = () => sets.forEach((set) => set.delete(cancel));
    const cancel = () => {
      stop();
      reject(cancellation(wire));
    };
    if (isCancelled(wire)) cancel();
    else sets.forEach((set) => set.add(cancel));
    void Promise.resolve(work).then(resolve, reject).then(stop);
  });
}
