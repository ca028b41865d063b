// Fake time for simulations, in Jest and out of it. Jest's own scans every timer at each step, which a backlog cannot afford.
import { setImmediate } from 'node:timers/promises';
import TinyQueue from 'tinyqueue';

/** A small seeded generator (mulberry32), so that a failing run can be replayed. */
export function seeded(seed) {
  return () => {
    seed = (seed + 0x6d2b79f5) | 0;
    let t = Math.imul(seed ^ (seed >>> 15), 1 | seed);
    t = (t + Math.imul(t ^ (t >>> 7), 61 | t)) ^ t;
    return ((t ^ (t >>> 14)) >>> 0) / 2 ** 32;
  };
}

export const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

const WEEK_MS = 7 * 86_400_000;

/**
 * Runs `work` to its end on fake timers, fake clocks and a seeded `Math.random`.
 * It gets `stepClock`, which moves the wall clock and no timer.
 */
export async function onFakeTime(
  work,
  { seed = 1, epoch = 1.8e12 + ((seed * 7919) % 900_000), maxMs = WEEK_MS } = {},
) {
  const timers = new TinyQueue([], (a, b) => a.at - b.at || a.order - b.order);
  let [now, order] = [0, 0];
  const fakes = [
    [Math, 'random', seeded(seed)],
    [Date, 'now', () => Math.floor(epoch + now)],
    [performance, 'now', () => now],
    [globalThis, 'clearTimeout', (timer) => timer && (timer.ring = undefined)],
    [
      globalThis,
      'setTimeout',
      (ring, ms = 0) => {
        const timer = { at: now + Math.max(0, ms), order: order++, ring };
        timers.push(timer);
        return timer;
      },
    ],
  ];
  const real = fakes.map(([owner, name]) => owner[name]);
  for (const [owner, name, fake] of fakes) owner[name] = fake;
  try {
    let done = false;
    const result = work({ stepClock: (ms) => (epoch += ms) }).finally(() => (done = true));
    result.catch(() => {});
    for (await setImmediate(); !done;) {
      const timer = timers.pop();
      if (!timer) throw new Error('Stuck: work remains, and no timer is set');
      if (!timer.ring) continue;
      if ((now = timer.at) > maxMs) throw new Error('Stuck: work remains after a week');
      timer.ring();
      await setImmediate();
    }
    return await result;
  } finally {
    fakes.forEach(([owner, name], index) => (owner[name] = real[index]));
  }
}
