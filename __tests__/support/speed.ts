import { jitter } from '../../examples/servers/serve.js';
import { onFakeTime } from './clock.js';
import { job, network } from './network.js';

/** Runs a job at once and by a pool, on several seeds. `shortest` is in seconds. `server` and `leg` are made anew for each run. */
export async function expectSpeed({
  server,
  calls,
  shortest,
  ratio,
  refusals = 0,
  leg = () => jitter,
  seeds = 4,
  options = {},
  config = {},
}) {
  for (const workers of [Infinity, 15])
    for (let seed = 1; seed <= seeds; seed++)
      await onFakeTime(
        async () => {
          const net = network(server(), { leg: leg() });
          const api = net.client(options);
          const { errors, seconds } = await job(calls, workers, () =>
            api.request({ url: '/items', ...config }),
          );
          expect(errors).toEqual([]);
          expect(net.refusals()).toBeLessThanOrEqual(refusals);
          expect(seconds).toBeLessThan(shortest * ratio);
        },
        { seed },
      );
}
