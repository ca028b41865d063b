// A relay to Redis that holds each command for a millisecond. A process of its own, so that it keeps time.
import { connect, createServer, type AddressInfo } from 'node:net';

const server = createServer({ noDelay: true }, (client) => {
  const upstream = connect({ port: Number(process.argv[2]), host: '127.0.0.1', noDelay: true });
  client
    .on('data', (chunk) => setTimeout(() => upstream.write(chunk), 1))
    .on('error', () => {})
    .on('close', () => upstream.destroy());
  upstream.on('error', () => {}).pipe(client);
}).listen(0, '127.0.0.1', () => process.send((server.address() as AddressInfo).port));
process.on('disconnect', () => process.exit());
