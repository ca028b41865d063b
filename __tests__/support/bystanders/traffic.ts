// The ways in which callers make their calls. Each gets `call(n, token?)`, which never rejects, and a source of randomness.
import { drive } from '../../../examples/servers/drive.js';
import { sleep } from '../clock.js';

/** Starts `count` pieces of work at random times, `perSecond` on average, and waits for them all. */
async function arrive(count, perSecond, random, work) {
  const started = [];
  for (let n = 0; n < count; n++) {
    started.push(work(n));
    await sleep((-Math.log(1 - random()) * 1000) / perSecond);
  }
  await Promise.all(started);
}

export const arrivals = (perSecond, calls) => ({
  name: `${perSecond} calls a second`,
  calls,
  drive: (call, random) => arrive(calls, perSecond, random, call),
});

/** A page a second, whose calls are made at once. */
export const pages = (size, calls, tokens = 'one token') => ({
  name: `pages of ${size} with ${tokens}`,
  calls,
  drive: (call, random) =>
    arrive(Math.ceil(calls / size), 1, random, (page) =>
      drive(size, Infinity, (n) => call(page * size + n, tokens === 'one token' ? 0 : page)),
    ),
});

export const job = (workers, calls) => ({
  name: workers === Infinity ? 'a job at once' : workers === 1 ? 'a job one by one' : `a pool of ${workers}`,
  calls,
  isJob: true,
  drive: (call) => drive(calls, workers, call),
});
