// SDKs that take a fetch, pointed at loopback.
import { Octokit } from '@octokit/rest';
import { createRateLimiter } from 'axios-quota';
import ky from 'ky';
import assert from 'node:assert/strict';
import { test } from 'node:test';
import OpenAI from 'openai';
import { serve } from './server.js';

/** Each makes a function that posts once, with the SDK's own retries off. */
const SDKS = {
  openai(baseURL, fetch) {
    const client = new OpenAI({ baseURL, apiKey: 'example', fetch, maxRetries: 0 });
    return () => client.chat.completions.create({ model: 'small', messages: [] });
  },
  '@octokit/rest'(baseUrl, fetch) {
    const octokit = new Octokit({
      baseUrl,
      auth: 'example',
      request: { fetch },
      log: { ...console, debug() {}, info() {}, error() {} },
    });
    return async () => (await octokit.rest.issues.create({ owner: 'a', repo: 'b', title: 'c' })).data;
  },
  ky: (url, fetch) => () => ky.post(url, { json: { a: 1 }, fetch, retry: 0 }).json(),
};

for (const [name, create] of Object.entries(SDKS)) {
  test(`${name}: a burst is paced, a refusal is resent, and a quota holds`, async (t) => {
    const server = await serve(t, { limit: 5, statuses: [429] });
    const limiter = createRateLimiter({ quotaLimits: { q: { strategy: 'lifetime', maxCount: 11 } } });
    const post = create(server.url, limiter.createFetch({ quotaKey: 'q' }));
    const bodies = await Promise.all(Array.from({ length: 10 }, post));
    assert.deepEqual(
      [bodies.map(({ ok }) => ok), server.statuses()],
      [Array(10).fill(true), [429, ...Array(10).fill(200)]],
    );
    // An SDK may wrap what its fetch throws.
    await assert.rejects(post(), (error) => (error.cause ?? error).code === 'ERR_QUOTA_EXCEEDED');
  });
}
