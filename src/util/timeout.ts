import pTimeout, { type Options } from 'p-timeout';
import { Alarm } from './alarm.js';

const customTimers = {
  setTimeout: (ring: () => void, ms: number) => new Alarm(ring).set(ms),
  clearTimeout: (alarm?: Alarm) => alarm?.clear(),
} as unknown as Options<never>['customTimers'];

/** Settles as `promise` does, or rejects with what `late` makes once `ms` have passed. It cancels nothing. */
export function within<T>(promise: Promise<T>, ms: number, late: () => Error): Promise<T> {
  // p-timeout builds an Error per call, so it is skipped where it could never fire.
  if (ms === Infinity) return promise;
  return pTimeout(promise, {
    milliseconds: Math.max(ms, 1),
    fallback: () => Promise.reject(late()),
    customTimers,
  });
}
