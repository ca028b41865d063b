// A batch with a progress bar that shows the time left, and why calls wait.
import axios from 'axios';
import { attachRateLimit } from 'axios-quota';
import { SingleBar } from 'cli-progress';
import assert from 'node:assert/strict';
import { serveExpress } from './servers/frameworks.js';

const CALLS = 100;
const server = await serveExpress({ limit: 20, windowMs: 1000 });
const api = axios.create({ baseURL: server.url });
const limiter = attachRateLimit(api);

const bar = new SingleBar({
  format: '{bar} {value}/{total}  {status}',
  noTTYOutput: true,
  notTTYSchedule: 1000,
});
bar.start(CALLS, 0, { status: '' });
const estimates: Date[] = [];
const timer = setInterval(() => {
  const { waiting, drainAt } = limiter.getState();
  if (drainAt) estimates.push(drainAt);
  const left = drainAt ? `about ${Math.ceil((drainAt.getTime() - Date.now()) / 1000)} s left` : '';
  bar.update({
    status: [left, ...waiting.map(({ count, reason }) => `${count} wait (${reason})`)].join('; '),
  });
}, 200);

await Promise.all(
  Array.from({ length: CALLS }, (_, id) => api.get(`/items/${id}`).then(() => bar.increment())),
);
clearInterval(timer);
bar.update({ status: 'done' });
bar.stop();

assert.ok(estimates.length > 0);
await server.close();
