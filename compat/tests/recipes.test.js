// Runs the code of docs/recipes.md, as it is packed.
import axios from 'axios';
import { attachRateLimit } from 'axios-quota';
import { http, HttpResponse } from 'msw';
import { setupServer } from 'msw/node';
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { test } from 'node:test';
import { serve } from './server.js';

const page = readFileSync('node_modules/axios-quota/docs/recipes.md', 'utf8');
const [service, batch, signed, rollout, unitTests] = [...page.matchAll(/^```([jt]s)\n(.*?)^```/gms)].map(
  ([, language, code], index) => {
    const file = `${import.meta.dirname}/recipe-${index}.${language}`;
    writeFileSync(file, code);
    return file;
  },
);

test('a service bounds its wait, and passes on the 429 of a login', async (t) => {
  const { createClient, retryTime } = await import(service);
  const server = await serve(t, { limit: 1, windowMs: 60_000 });
  const [first, second] = [createClient(server.url), createClient(server.url)];
  await first.search('a');
  const errors = [
    await first.search('b').catch((error) => error),
    await second.logIn({}).catch((error) => error),
  ];
  assert.deepEqual(server.statuses(), [200, 429]);
  for (const error of errors) assert.ok(retryTime(error) > Date.now() + 30_000);
  await first.close();
});

test('a batch leaves for tomorrow what its quota does not cover', async (t) => {
  const { askAll } = await import(batch);
  const server = await serve(t, { limit: 50 });
  const answers = await askAll(Array(103).fill('why'), 'example', server.url);
  assert.equal(answers.filter((answer) => answer === 'left for tomorrow').length, 3);
  assert.deepEqual(server.statuses(), Array(100).fill(200));
});

test('a signature is made after the wait', async (t) => {
  const { createSignedClient } = await import(signed);
  const server = await serve(t, { limit: 1 });
  const api = createSignedClient(server.url, 'example');
  const responses = await Promise.all([api.post('/orders', { n: 1 }), api.post('/orders', { n: 2 })]);
  const [first, second] = responses.map(({ config }) => Number(config.headers.get('X-Timestamp')));
  assert.ok(second - first > 900);
});

test('a rollout watches, and is then turned on', async (t) => {
  const { watch } = await import(rollout);
  const server = await serve(t, { limit: 1, windowMs: 2000 });
  const [api, lines] = [axios.create({ baseURL: server.url, validateStatus: null }), []];
  const { turnOn } = watch(api, (line) => lines.push(line.replace(server.url, '')));
  for (let n = 0; n < 2; n++) await api.get('/a');
  turnOn();
  await api.get('/a');
  assert.deepEqual(lines, ['/a would wait', '/a was refused', '/a waits']);
  assert.deepEqual(server.statuses(), [200, 429, 200]);
});

test("a user's unit tests pass", () => {
  const env = { ...process.env, NODE_TEST_CONTEXT: undefined };
  assert.match(execFileSync(process.execPath, [unitTests], { env, encoding: 'utf8' }), /pass 2/);
});

const SPENT = { ratelimit: '"api";r=0;t=600' };
const MOCKS = {
  async nock(url, t) {
    const { default: nock } = await import('nock');
    t.after(() => nock.restore());
    nock(url).get('/').reply(429, '', SPENT).get('/').reply(204);
  },
  msw(url, t) {
    const replies = [{ status: 429, headers: SPENT }, { status: 204 }];
    const mock = setupServer(http.get(url, () => new HttpResponse(null, replies.shift())));
    mock.listen();
    t.after(() => mock.close());
  },
};
for (const [name, mock] of Object.entries(MOCKS))
  test(`so they do over ${name}`, async (t) => {
    const { url } = await serve(t);
    await mock(url, t);
    const api = axios.create({ baseURL: url });
    const limiter = attachRateLimit(api, { resend: false, maxWaitMs: 0 });
    await assert.rejects(api.get('/'), ({ response }) => response.status === 429);
    await limiter.reset();
    assert.equal((await api.get('/')).status, 204);
  });
