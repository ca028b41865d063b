// A server that answers at once, under a limit that never binds. A process of its own, so that it takes no time from the client.
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';

/** Each client has a counter of its own, by the first word of its paths. */
const left = {};
const server = createServer((request, response) => {
  const client = request.url.split('/')[1];
  left[client] = (left[client] ?? 1e9) - 1;
  const headers = {
    ratelimit: `"default";r=${left[client]};t=3600`,
    'ratelimit-policy': '"default";q=1000000000;w=3600',
  };
  response.writeHead(200, headers).end('{}');
}).listen(0, '127.0.0.1', () => process.send(`http://127.0.0.1:${(server.address() as AddressInfo).port}`));
process.on('disconnect', () => process.exit());
