// A server that answers at once, under a limit that never binds. A process of its own, so that it takes no time from the client.
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';

let left = 1e9;
const server = createServer((_, response) =>
  response
    .writeHead(200, {
      ratelimit: `"default";r=${--left};t=3600`,
      'ratelimit-policy': '"default";q=1000000000;w=3600',
    })
    .end('{}'),
).listen(0, '127.0.0.1', () => process.send(`http://127.0.0.1:${(server.address() as AddressInfo).port}`));
process.on('disconnect', () => process.exit());
