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
const contents = `import axios from 'axios'; import { attachRateLimit } from 'axios-quota'; Object.assign(window, { axios, attachRateLimit });`;
const [bundle] = buildSync({
  stdin: { contents, resolveDir: '.' },
  bundle: true,
  platform: 'browser',
  write: false,
}).outputFiles;

async function burst(t, url, calls) {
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

  const inPage = async ([baseURL, calls]) => {
    const api = globalThis.axios.create({ baseURL, adapter: 'xhr', validateStatus: null, quotaKey: 'q' });
    globalThis.attachRateLimit(api, {
      quotaLimits: { q: { strategy: 'daily', maxCount: 99, timeZone: 'Europe/Paris' } },
    });
    const responses = await Promise.all(Array.from({ length: calls }, (_, n) => api.get(`/items/${n}`)));
    return responses.map(({ rateLimit }) => rateLimit?.quota ?? null);
  };
  return page.evaluate(inPage, [url, calls]);
}

test('with the headers exposed, a burst draws no 429', async (t) => {
  const headers = {
    'Access-Control-Allow-Origin': '*',
    'Access-Control-Expose-Headers': 'RateLimit, RateLimit-Policy, Retry-After',
  };
  const server = await serve(t, { limit: 5, headers });
  assert.deepEqual(await burst(t, server.url, 12), Array(12).fill(5));
  assert.deepEqual(server.statuses(), Array(12).fill(200));
});

test('with the headers hidden, a 429 makes it back off, one probe at a time', async (t) => {
  const server = await serve(t, { statuses: [429, 429], headers: { 'Access-Control-Allow-Origin': '*' } });
  assert.deepEqual(await burst(t, server.url, 6), Array(6).fill(null));
  const [first, second, third] = server.seen.map(({ at }) => at);
  assert.deepEqual(
    [server.statuses(), second - first >= 490, third - second >= 990],
    [[429, 429, 200, 200, 200, 200], true, true],
  );
});
