// Chromium, with the xhr adapter, across origins.
import { buildSync } from 'esbuild';
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { test } from 'node:test';
import { chromium } from 'playwright-core';
import { serve } from './server.js';

// Bundling for the browser fails on any import of a Node module.
const contents = `import axios from 'axios'; import * as ours from 'axios-quota'; Object.assign(window, { axios, ...ours });`;
const [bundle] = buildSync({
  stdin: { contents, resolveDir: '.' },
  bundle: true,
  platform: 'browser',
  write: false,
}).outputFiles;

async function inChromium(t, argument, work) {
  const site = createServer((_, response) => response.end('<!doctype html>')).listen(0, '127.0.0.1');
  await once(site, 'listening');
  const browser = await chromium.launch({
    executablePath: execFileSync('which', ['chromium'], { encoding: 'utf8' }).trim(),
    args: [
      '--disable-gpu',
      '--disable-quic',
      '--disable-background-networking',
      '--disable-component-update',
    ],
  });
  t.after(() => browser.close().then(() => site.close()));
  const page = await browser.newPage();
  await page.goto(`http://127.0.0.1:${site.address().port}`);
  await page.addScriptTag({ content: bundle.text });
  return page.evaluate(work, argument);
}

const burst = (t, url, calls) =>
  inChromium(t, [url, calls], async ([baseURL, calls]) => {
    const api = globalThis.axios.create({ baseURL, adapter: 'xhr', quotaKey: 'q' });
    globalThis.attachRateLimit(api, {
      quotaLimits: { q: { strategy: 'daily', maxCount: 99, timeZone: 'Europe/Paris' } },
    });
    const responses = await Promise.all(Array.from({ length: calls }, (_, n) => api.get(`/items/${n}`)));
    return responses.map(({ rateLimit }) => rateLimit?.quota ?? null);
  });

const EXPOSED = {
  'Access-Control-Allow-Origin': '*',
  'Access-Control-Expose-Headers': 'RateLimit, RateLimit-Policy, Retry-After',
};

test('with the headers exposed, a burst draws no 429', async (t) => {
  const server = await serve(t, { limit: 5, headers: EXPOSED });
  assert.deepEqual(await burst(t, server.url, 12), Array(12).fill(5));
  assert.deepEqual(server.statuses(), Array(12).fill(200));
});

test('with the headers hidden, a cold host is probed one call at a time, and no call is lost', async (t) => {
  const server = await serve(t, { statuses: [429, 429], headers: { 'Access-Control-Allow-Origin': '*' } });
  assert.deepEqual(await burst(t, server.url, 6), Array(6).fill(null));
  assert.deepEqual(server.statuses(), [429, 429, ...Array(6).fill(200)]);
});

test('createFetch paces, resends and follows streams under a cap, and aborts as fetch does', async (t) => {
  const server = await serve(t, { limit: 5, statuses: [429], headers: EXPOSED });
  const results = await inChromium(t, server.url, async (url) => {
    const fetch = globalThis.createRateLimiter({ maxConcurrent: 2 }).createFetch();
    const get = (n) =>
      fetch(new Request(`${url}/items/${n}`)).then(
        (response) => response instanceof Response && response.json(),
      );
    const bodies = await Promise.all(Array.from({ length: 10 }, (_, n) => get(n)));
    return [bodies, await fetch(url, { signal: AbortSignal.timeout(10) }).catch(({ name }) => name)];
  });
  assert.deepEqual(results, [Array(10).fill({ ok: true }), 'TimeoutError']);
  assert.deepEqual(server.statuses(), [429, ...Array(10).fill(200)]);
});
