import pTimeout, { type Options } from 'p-timeout';
import { Alarm } from './alarm.js';

/**
 * Settles as `work` does or, once `ms` have passed, with what `late` returns: an error rejects.
 * It cancels nothing, and its timer ends with `work`.
 */
export function within<T, Late>(
  work: T | Promise<T>,
  ms: number,
  late: () => Late,
): T | Promise<T | Exclude<Late, Error>> {
  if (ms === Infinity) return work;
  return pTimeout(Promise.resolve(work), {
    milliseconds: Math.max(ms, 1),
    fallback() {
      const result = late();
      if (result instanceof Error) throw result;
      return result as Exclude<Late, Error>;
    },
    customTimers,
  });
}

/** `setTimeout` alone could not wait for a month. */
const customTimers = {
  setTimeout: (ring: () => void, ms: number) => new Alarm(ring).set(ms),
  clearTimeout: (alarm?: Alarm) => alarm?.clear(),
} as unknown as Options<never>['customTimers'];
