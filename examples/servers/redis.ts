import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { createServer, type AddressInfo } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

export const hasRedis = () => !spawnSync('redis-server', ['--version']).error;

export async function freePort(): Promise<number> {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address() as AddressInfo;
  await once(server.close(), 'close');
  return port;
}

/** Starts a `redis-server` of our own on a free loopback port. It persists nothing, unless `flags` say so. */
export async function startRedis(...flags: string[]) {
  const port = await freePort();
  const dir = mkdtempSync(join(tmpdir(), 'axios-quota-redis-'));

  async function launch() {
    const child = spawn('redis-server', [
      '--bind',
      '127.0.0.1',
      '--port',
      `${port}`,
      '--dir',
      dir,
      '--save',
      '',
      ...flags,
    ]);
    await new Promise((resolve, reject) => {
      child.stdout.on('data', (text) => /Ready to accept/.test(text) && resolve(text));
      child.on('error', reject).on('exit', () => reject(new Error('redis-server exited')));
    });
    return child;
  }
  let child = await launch();

  async function kill() {
    if (child.kill('SIGKILL')) await once(child, 'exit');
  }
  return {
    port,
    url: `redis://127.0.0.1:${port}`,
    kill,
    start: async () => void (child = await launch()),
    signal: (name: 'SIGSTOP' | 'SIGCONT') => child.kill(name),
    stop: () => kill().then(() => rmSync(dir, { recursive: true })),
  };
}
