// One line, and a burst draws no 429.
import axios from 'axios';
import { attachRateLimit } from 'axios-quota';
import assert from 'node:assert/strict';
import { serveExpress } from './servers/frameworks.js';

const server = await serveExpress({ limit: 10, windowMs: 1000 });

const api = axios.create({ baseURL: server.url });
attachRateLimit(api);

const responses = await Promise.all(Array.from({ length: 25 }, (_, id) => api.get(`/items/${id}`)));
console.log(
  `${responses.length} answers, ${server.refusals} refusals. The last one reported:`,
  responses.at(-1)?.rateLimit,
);

assert.equal(server.refusals, 0);
await server.close();
