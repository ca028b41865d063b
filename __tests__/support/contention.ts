// Limiters with a backlog each, that share declared limits through a Redis which is a round trip away.
import { setTimeout as sleep } from 'node:timers/promises';

const ANSWER_MS = 50;

/** Runs them for `seconds`, and gives what the server saw. The last argument is the package under test. */
export async function contend({ limiters, roundTripMs, max, cap, seconds }, client, subject) {
  const { attachRateLimit, axios, RedisStore } = subject;
  const [sends, errors, served] = [[], [], new Set()];
  let [commands, inFlight, mostAtOnce] = [0, 0, 0];
  const distant =
    (command) =>
    async (...args) => {
      commands++;
      await sleep(roundTripMs / 2);
      return client[command](...args).finally(() => sleep(roundTripMs / 2));
    };
  const limits = [
    { max, perMs: 1000 },
    { max: cap, unit: 'concurrent-requests' },
  ];
  const signal = AbortSignal.timeout(1000 * seconds);

  async function work(id) {
    async function adapter(config) {
      sends.push(performance.now());
      served.add(id);
      mostAtOnce = Math.max(mostAtOnce, ++inFlight);
      await sleep(ANSWER_MS);
      inFlight--;
      return { status: 200, headers: {}, data: '', config };
    }
    const api = axios.create({ baseURL: 'https://api.test', adapter, signal });
    const store = new RedisStore({ eval: distant('eval'), evalsha: distant('evalsha') });
    attachRateLimit(api, { store, limits, onError: (error) => errors.push(error) });
    const caller = async () => {
      while (!signal.aborted) await api.get('/items').catch((error) => signal.aborted || errors.push(error));
    };
    await Promise.all([caller(), caller(), caller()]);
  }

  await Promise.all(Array.from({ length: limiters }, (_, id) => work(id)));
  const inSecond = (from) => sends.filter((at) => at >= from && at < from + 1000).length;
  const found = {
    perSecond: sends.length / seconds,
    mostInSecond: Math.max(...sends.map(inSecond)),
    mostAtOnce,
    served: served.size,
    commandsPerCall: commands / sends.length,
    errors: [...errors],
  };
  // Until the last writes are in.
  for (let before; before !== commands; await sleep(300)) before = commands;
  return found;
}
