import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Api } from './apis.js';

export type Handler = (request: IncomingMessage, response: ServerResponse & { refused?: boolean }) => unknown;

export interface Server {
  url: string;
  /** Each answer, in the order decided. */
  log: { at: number; path: string; refused: boolean }[];
  readonly refusals: number;
  /** The most requests that were being served at once. */
  readonly mostAtOnce: number;
  close(): Promise<void>;
}

/** 5 to 30 ms, as a network would add on each way. */
export const jitter = () => 5 + Math.random() * 25;

/** Puts a handler on a free loopback port, with a delay before it and another before its answer leaves. */
export async function listen(handler: Handler, delay = jitter): Promise<Server> {
  const log: Server['log'] = [];
  let atOnce = 0;
  let mostAtOnce = 0;
  const later = (work: () => unknown, ms = delay()) => (ms ? sleep(ms).then(work) : work());

  const server = createServer((request, response: Parameters<Handler>[1]) => {
    mostAtOnce = Math.max(mostAtOnce, ++atOnce);
    const end = response.end.bind(response);
    response.end = ((...args: Parameters<typeof end>) => {
      log.push({
        at: performance.now(),
        path: request.url!,
        refused: response.refused ?? response.statusCode === 429,
      });
      later(() => (atOnce--, end(...args)));
      return response;
    }) as typeof response.end;
    later(() => handler(request, response));
  });
  await once(server.listen({ port: 0, host: '127.0.0.1', backlog: 4096 }), 'listening');

  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    log,
    get refusals() {
      return log.filter(({ refused }) => refused).length;
    },
    get mostAtOnce() {
      return mostAtOnce;
    },
    async close() {
      server.closeAllConnections();
      await once(server.close(), 'close');
    },
  };
}

/** Puts one of the stand-in APIs on loopback. */
export const serve = (api: Api, delay = jitter) =>
  listen(async (request, response) => {
    const body = await text(request).catch(() => '');
    const answer = api(
      { path: request.url!, headers: request.headers, body: body ? JSON.parse(body) : undefined },
      Date.now(),
    );
    response.refused = answer.refused;
    response.writeHead(answer.status, { 'content-type': 'application/json', ...answer.headers });
    response.end(JSON.stringify(answer.body ?? {}));
  }, delay);
