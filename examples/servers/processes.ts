import { fork } from 'node:child_process';
import { once } from 'node:events';

/** Runs the current script again, in a process of its own and with these arguments. */
export async function runAgain(...args: string[]): Promise<void> {
  const [code] = await once(fork(process.argv[1], args), 'exit');
  if (code !== 0) throw new Error(`A child process exited with ${code}`);
}
