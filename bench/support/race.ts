import { setMaxListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Server } from '../../examples/servers/serve.js';
import { CLIENTS, type Limits } from './clients.js';
import { axios } from './subject.js';
import { clock, times } from './report.js';

/** The mean of the delay that the servers add to a call. */
export const ROUND_TRIP_MS = 35;

/** Against a server that counts refusals, a retry loop may never finish. */
const DEADLINE_MS = 75_000;

export interface Race {
  start(): Promise<Server>;
  limits: Limits;
  /** What axios-quota is told, if anything. */
  options?: object;
  /** Gets a way to make clients of the kind under test, and makes the calls. */
  job(client: () => ReturnType<typeof axios.create>): Promise<unknown>;
}

/** Runs a job for each contender against a server of its own. They overlap, a little apart, since they mostly sleep. */
export function race({ start, limits, options, job }: Race, names = Object.keys(CLIENTS)) {
  return Promise.all(
    names.map(async (name, index) => {
      await sleep(index * 370);
      const server = await start();
      const signal = AbortSignal.timeout(DEADLINE_MS);
      setMaxListeners(0, signal);
      const client = () => {
        const api = axios.create({ baseURL: server.url, signal });
        CLIENTS[name](api, limits, options);
        return api;
      };
      const startedAt = performance.now();
      const ms = await clock(() => job(client)).catch(() => Infinity);
      await server.close();
      return {
        name,
        ms,
        refusals: server.refusals,
        log: server.log.map(({ at, refused }) => ({ at: at - startedAt, refused })),
      };
    }),
  );
}

export type Results = Awaited<ReturnType<typeof race>>;

export const cells = (results: Results, shortestMs: number) =>
  Object.fromEntries(
    results.map(({ name, ms, refusals }) => [
      name,
      `${refusals}, ${ms < Infinity ? times(ms / shortestMs) : 'unfinished'}`,
    ]),
  );
