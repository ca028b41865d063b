import pTimeout, { type Options } from 'p-timeout';
import { Alarm } from './alarm.js';

/** Settles as `promise` does, or as `late` does once `ms` have passed, in an `Alarm`'s steps. It cancels nothing. */
export function within<T>(
  promise: Promise<T>,
  ms: number,
  late: () => T | Promise<T>,
  stepMs?: number,
): Promise<T> {
  // p-timeout builds an Error per call, so it is skipped where it could never fire.
  if (ms === Infinity) return promise;
  const customTimers = {
    setTimeout: (ring: () => void, ms: number) => new Alarm(ring, stepMs).set(ms),
    clearTimeout: (alarm?: Alarm) => alarm?.clear(),
  } as unknown as Options<T>['customTimers'];
  return pTimeout(promise, { milliseconds: Math.max(ms, 1), fallback: late, customTimers });
}
