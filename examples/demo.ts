// The same burst against two real servers, without the plugin and with it. Run: npm run demo
import axios, { type AxiosInstance } from 'axios';
import { attachRateLimit, QuotaExceededError } from 'axios-quota';
import { serveExpress } from './servers/frameworks.js';

const [CALLS, LIMIT, WINDOW_MS] = [60, 15, 1000];

async function burst(
  label: string,
  standardHeaders: 'draft-8' | false,
  prepare: (api: AxiosInstance) => unknown,
) {
  const server = await serveExpress({ limit: LIMIT, windowMs: WINDOW_MS, standardHeaders });
  const api = axios.create({ baseURL: server.url });
  prepare(api);

  const start = performance.now();
  process.stdout.write(`  ${label.padEnd(13)}`);
  const mark = (text: string) => () => (process.stdout.write(text), text);
  const marks = await Promise.all(
    Array.from({ length: CALLS }, () => api.get('/items').then(mark('.'), mark('x'))),
  );
  const lost = marks.filter((text) => text === 'x').length;
  const seconds = ((performance.now() - start) / 1000).toFixed(1);
  console.log(`\n${''.padEnd(15)}${lost} lost, ${server.refusals} × 429, ${seconds} s`);
  await server.close();
}

console.log(`${CALLS} calls at once, where ${LIMIT} a second are allowed   (. answered, x lost)`);
for (const [title, headers] of [
  ['A server that states its limit in headers', 'draft-8'],
  ['A server that says nothing but 429', false],
] as const) {
  console.log(`\n${title}`);
  await burst('plain axios', headers, () => {});
  await burst('axios-quota', headers, attachRateLimit);
}

console.log('\nA quota of 3 calls a day');
const server = await serveExpress({ limit: 100 });
const api = axios.create({
  baseURL: server.url,
  rateLimit: { quotaLimits: { search: { strategy: 'daily', maxCount: 3 } } },
});
attachRateLimit(api);
for (let call = 1; call <= 4; call++) {
  try {
    await api.get('/search', { quotaKey: 'search' });
    console.log(`  call ${call}: sent`);
  } catch (error) {
    if (!(error instanceof QuotaExceededError)) throw error;
    console.log(`  call ${call}: not sent. ${error.message}`);
  }
}
console.log(`  The server saw ${server.log.length} calls.`);
await server.close();
