// Runs one case of the bystander matrix on fake time: what do the calls suffer that the server would have accepted?
import { onFakeTime, seeded } from '../clock.js';
import { network, ok } from '../network.js';

const ROUTES = ['/items', '/users', '/orders', '/files', '/teams', '/notes', '/tasks', '/plans'];
/** The network takes 5 to 30 ms each way. */
const ROUND_TRIP_MS = 35;

export const quantile = (values, share) =>
  values.toSorted((a, b) => a - b)[Math.floor(share * (values.length - 1))] ?? 0;

/**
 * `prepare` puts the client under test on an instance. This gives the good calls lost, how long they
 * waited to be sent for the last time, the whole time, and how often the median bad call was sent.
 * `p99Ms` leaves out the calls made before the first answer; `lateMs` is the longest wait in the last tenth.
 */
export const run = ({ traffic, trouble, answerMs, routes, seed }, prepare) =>
  onFakeTime(
    async () => {
      const [fates, random] = [seeded(seed), seeded(seed + 1)];
      const calls = Array.from({ length: traffic.calls }, (_, n) => ({
        fate: trouble.fate?.(n, fates) || undefined,
        sends: 0,
      }));
      const server = trouble.server?.() ?? (() => ok());
      const callAt = (path) => calls[path.split('/')[2]];

      function serve(request, now) {
        const call = callAt(request.path);
        call.sends++;
        call.firstAt ??= now;
        return now - call.firstAt < call.fate?.forMs ? call.fate.answer : server(request, now);
      }
      const net = network(serve, {
        service: ({ path }) => callAt(path).fate?.serviceMs ?? answerMs - ROUND_TRIP_MS,
      });
      const api = net.bare();
      prepare(api);

      await traffic.drive(async (n, token = 0) => {
        const call = calls[n];
        call.madeAt = performance.now();
        const route = call.fate?.route ?? ROUTES[n % routes];
        await api
          .get(`${route}/${n}`, { headers: { Authorization: `Bearer ${token}` } })
          .catch(() => (call.lost = true));
      }, random);

      for (const { path, sentAt } of net.log) callAt(path).sentAt = sentAt;
      const firstAnswerAt = net.log.reduce((first, { answeredAt }) => Math.min(first, answeredAt), Infinity);
      const good = calls.filter(({ fate }) => !fate);
      const bad = calls.filter(({ fate }) => fate?.answer?.refused && fate.forMs === Infinity);
      const waits = (some) => some.flatMap(({ lost, madeAt, sentAt }) => (lost ? [] : sentAt - madeAt));
      return {
        // A call whose lock has passed is as good as any.
        lost: calls.filter(({ lost, fate }) => lost && fate?.forMs !== Infinity).length,
        medianMs: quantile(waits(good), 0.5),
        p99Ms: quantile(waits(good.filter(({ madeAt }) => madeAt > firstAnswerAt)), 0.99),
        lateMs: quantile(waits(good.slice(-good.length / 10)), 1),
        seconds: performance.now() / 1000,
        badSends: quantile(
          bad.map(({ sends }) => sends),
          0.5,
        ),
        refusals: net.refusals(),
      };
    },
    { seed },
  );

/** The same case with no bad calls. */
export const untroubled = (spec) => ({ ...spec, trouble: { ...spec.trouble, fate: undefined } });
