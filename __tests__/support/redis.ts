import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { hasRedis } from '../../examples/servers/redis.js';
import { describeWith } from './programs.js';

export const describeRedis = (name, body) => describeWith('redis-server', hasRedis(), name, body);

/** A relay to Redis that can drop the connection just as a reply comes back. */
export async function relay(port) {
  const link = { dropEvery: 0, dropped: 0, port: 0, close: () => server.close() };
  let replies = 0;
  const server = createServer((client) => {
    const upstream = connect(port, '127.0.0.1');
    client.on('error', () => {}).on('close', () => upstream.destroy());
    client.pipe(upstream).on('error', () => {});
    upstream.on('data', (reply) => {
      if (!/done/.test(reply) || ++replies % link.dropEvery !== 0) return client.write(reply);
      link.dropped++;
      client.destroy();
    });
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return Object.assign(link, { port: server.address().port });
}
