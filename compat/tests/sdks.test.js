// Real SDKs against express-rate-limit on loopback, each wired as docs/sdks.md shows.
import Anthropic from '@anthropic-ai/sdk';
import { Client as Notion } from '@notionhq/client';
import { Octokit } from '@octokit/rest';
import { WebClient } from '@slack/web-api';
import { createRateLimiter } from 'axios-quota';
import ky from 'ky';
import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import OpenAI from 'openai';
import Stripe from 'stripe';
import twilio from 'twilio';
import { serve } from './server.js';

const timeout = 3000;
const quiet = { debug() {}, info() {}, warn() {}, error() {} };

/** Each makes a function that sends an item once. With no limiter, the SDK is bare. */
const SDKS = {
  openai(baseURL, fetch) {
    const client = new OpenAI({ baseURL, apiKey: 'example', fetch, timeout });
    return (content) =>
      client.chat.completions.create({ model: 'small', messages: [{ role: 'user', content }] });
  },
  '@anthropic-ai/sdk'(baseURL, fetch) {
    const client = new Anthropic({ baseURL, apiKey: 'example', fetch, timeout });
    return (content) =>
      client.messages.create({ model: 'small', max_tokens: 9, messages: [{ role: 'user', content }] });
  },
  '@notionhq/client'(baseUrl, fetch) {
    const client = new Notion({ baseUrl, auth: 'example', fetch, timeoutMs: timeout, logger() {} });
    return (page_id) => client.pages.create({ parent: { page_id }, properties: {} });
  },
  stripe(url, fetch) {
    const { hostname: host, port } = new URL(url);
    const httpClient = Stripe.createFetchHttpClient(fetch);
    const client = new Stripe('sk_test_example', { host, port, protocol: 'http', httpClient, timeout });
    return (name) => client.customers.create({ name });
  },
  '@slack/web-api'(slackApiUrl, fetch) {
    const logger = { ...quiet, setLevel() {}, getLevel() {}, setName() {} };
    const client = new WebClient('xoxb-example', {
      slackApiUrl,
      fetch,
      timeout,
      logger,
      retryConfig: { retries: 2 },
    });
    return (text) => client.chat.postMessage({ channel: 'C1', text });
  },
  twilio(url, _, limiter) {
    const client = twilio('ACexample', 'example', { timeout });
    client.api.baseUrl = url;
    limiter?.attach(client.httpClient.axios);
    return (body) => client.messages.create({ to: '+15005550006', from: '+15005550006', body });
  },
  '@octokit/rest'(baseUrl, fetch) {
    const octokit = new Octokit({ baseUrl, auth: 'example', request: { fetch }, log: quiet });
    return (title) => octokit.rest.issues.create({ owner: 'a', repo: 'b', title });
  },
  ky: (url, fetch) => (item) => ky.put(url, { json: { item }, timeout, ...(fetch && { fetch }) }).json(),
};

const items = Array.from({ length: 60 }, (_, n) => `item-${n}`);

describe('a job that outlasts the timeout, with one answer in 25 a 500', { concurrency: true }, () => {
  for (const [name, create] of Object.entries(SDKS))
    test(`${name} keeps what it would keep bare, and carries nothing out twice`, async (t) => {
      const failing = await serve(t, { statuses: [500] });
      const [bare] = await Promise.allSettled([create(failing.url)('item-0')]);

      const server = await serve(t, { limit: 12, windowMs: 2000, failEvery: 25 });
      const limiter = createRateLimiter();
      const send = create(server.url, limiter.createFetch(), limiter);
      const results = await Promise.allSettled(items.map((item) => limiter.schedule(() => send(item))));

      const kept = items.filter((_, n) => results[n].status === 'fulfilled');
      const failures = server.statuses().filter((status) => status === 500).length;
      assert.equal(failures, 2);
      assert.equal(items.length - kept.length, bare.status === 'fulfilled' ? 0 : failures);
      assert.deepEqual(server.carriedOut.toSorted(), kept.toSorted());
    });
});

describe('a spent quota', { concurrency: true }, () => {
  const WHERE = { stripe: 'detail', '@slack/web-api': 'original' };
  for (const [name, create] of Object.entries(SDKS))
    test(`shows through the error of ${name}`, async (t) => {
      const server = await serve(t);
      const limiter = createRateLimiter({ quotaLimits: { q: { strategy: 'lifetime', maxCount: 1 } } });
      const attach = (instance) => {
        instance.defaults.quotaKey = 'q';
        limiter.attach(instance);
      };
      const send = create(server.url, limiter.createFetch({ quotaKey: 'q' }), { attach });
      await send('item-0');
      const error = await send('item-1').catch((error) => error);
      const isBare = ['@notionhq/client', 'twilio', 'ky'].includes(name);
      assert.equal((isBare ? error : error[WHERE[name] ?? 'cause']).code, 'ERR_QUOTA_EXCEEDED');
      assert.equal(server.seen.length, 1);
    });
});
