// The same burst against a real express-rate-limit server, without the plugin and with it. Run: npm run demo
import axios, { type AxiosInstance } from 'axios';
import { attachRateLimit, QuotaExceededError } from 'axios-quota';
import { serveExpress } from './servers/frameworks.js';

const [CALLS, LIMIT, WINDOW_MS] = [60, 15, 2000];

async function burst(label: string, prepare: (api: AxiosInstance) => unknown) {
  const server = await serveExpress({ limit: LIMIT, windowMs: WINDOW_MS });
  const api = axios.create({ baseURL: server.url, validateStatus: null });
  prepare(api);

  const start = performance.now();
  process.stdout.write(label.padEnd(13));
  await Promise.all(
    Array.from({ length: CALLS }, async () => {
      const { status } = await api.get('/items');
      process.stdout.write(status === 429 ? 'x' : '.');
    }),
  );
  const seconds = ((performance.now() - start) / 1000).toFixed(1);
  console.log(
    `\n${''.padEnd(13)}${CALLS - server.refusals} answered, ${server.refusals} × 429, ${seconds} s\n`,
  );
  await server.close();
}

console.log(
  `${CALLS} calls at once to a server that allows ${LIMIT} in ${WINDOW_MS / 1000} s   (. answered, x refused)\n`,
);
await burst('plain axios', () => {});
await burst('axios-quota', attachRateLimit);

console.log('A quota of 3 calls a day');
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
