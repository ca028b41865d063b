// Shopify's GraphQL API states its budget in the body, and refuses with a 200. Neither needs an option.
import axios from 'axios';
import { attachRateLimit } from 'axios-quota';
import assert from 'node:assert/strict';
import { shopifyGraphql } from './servers/apis.js';
import { serve } from './servers/serve.js';

const server = await serve(shopifyGraphql(1000, 1000));

const api = axios.create({ baseURL: server.url });
attachRateLimit(api);

// What a query costs is learned from the drops. If you know it, say so with `quotaCost: { points }`.
const query = '{ products(first: 50) { nodes { id title } } }';
const responses = await Promise.all(
  Array.from({ length: 60 }, () => api.post('/admin/api/graphql.json', { query })),
);
console.log(
  `${responses.length} queries, ${server.refusals} throttled; ${responses.at(-1)?.rateLimit?.remaining} points left`,
);

assert.equal(server.refusals, 0);
await server.close();
