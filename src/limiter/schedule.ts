import type { Task } from '../scheduling/tasks.js';
import { cancellable } from './cancellation.js';
import type { Core } from './core.js';
import type { TaskOptions } from './limiter.js';
import { checkTask } from './settings.js';

let tasksMade = 0;

/** Runs `work` in its turn. Only the wait can be ended by the signal, or by closing the limiter. */
export async function schedule<T>(
  { scheduler, closing }: Core,
  work: () => T | PromiseLike<T>,
  options: TaskOptions,
) {
  checkTask(work, options);
  const { signal, priority, group } = options;
  const started = Promise.withResolvers<{ result: Promise<T> }>();
  async function run() {
    signal?.throwIfAborted();
    closing.throwIfClosed();
    return work();
  }
  function start() {
    const result = run();
    started.resolve({ result });
    return result;
  }
  const task: Task = { order: tasksMade++, facts: { priority: priority ?? 0, group: group ?? '' }, start };
  scheduler.tasks.add(task);
  try {
    const { result } = await closing.interruptible(cancellable({ config: { signal } }, started.promise));
    return result;
  } catch (error) {
    scheduler.tasks.remove(task);
    throw signal?.aborted ? signal.reason : error;
  }
}
