// What is particular to a vendor: single answers, and jobs against stand-ins on fake time.
import { fixedWindow, slidingWindow } from '../../examples/servers/limiters.js';
import { parseRateLimitHeaders } from '../../src/index.js';
import { job, network, ok, refuse, silent, simulate } from '../support/network.js';
import { expectSends, NOW } from '../support/replies.js';

const error = (error, status = 429) => ({ status, body: { error } });
const shopify = (requestedQueryCost) => ({
  url: 'https://shop.test/graphql.json',
  status: 200,
  body: {
    errors: [{ extensions: { code: 'THROTTLED' } }],
    extensions: {
      cost: {
        requestedQueryCost,
        throttleStatus: { maximumAvailable: 1000, currentlyAvailable: 50, restoreRate: 50 },
      },
    },
  },
});

test.each([
  ['S3', { status: 503, body: '<Error><Code>SlowDown</Code></Error>' }, 2, 0],
  ['Meta', error({ type: 'OAuthException', code: 17 }, 400), 2, 0],
  ['Meta, a bad token', error({ type: 'OAuthException', code: 190 }, 400), 1, undefined],
  ['not Meta', error({ type: 'invalid', code: 4 }, 400), 1, undefined],
  ['Airtable', { url: 'https://api.airtable.com/v0/appA/Rows', status: 429 }, 2, 30],
  [
    'Alibaba',
    { url: 'https://dashscope.aliyuncs.com/v1/chat', ...error({ code: 'insufficient_quota' }) },
    2,
    0,
  ],
  [
    'OpenAI, too large',
    error({ code: 'rate_limit_exceeded', message: 'Request too large for m' }),
    1,
    undefined,
  ],
  ['OpenAI, too fast', error({ code: 'rate_limit_exceeded', message: 'Rate limit reached for m' }), 2, 0],
  ['Shopify GraphQL', shopify(250), 2, 4],
  ['Shopify GraphQL, more than its bucket', shopify(1001), 1, undefined],
])('%s', (_, reply, sends, seconds) => expectSends(reply, sends, seconds));

test.each([
  ['Together', { 'x-tokenlimit-limit': 90, 'x-tokenlimit-remaining': 7 }, { quota: 90, quotaUnit: 'tokens' }],
  [
    'Spring Cloud Gateway',
    { 'x-ratelimit-remaining': 7, 'x-ratelimit-burst-capacity': 90, 'x-ratelimit-replenish-rate': 30 },
    { quota: 90, refillPerSecond: 30 },
  ],
  [
    'Hugging Face',
    { ratelimit: '"pages";r=7;t=9', 'ratelimit-policy': '"fixed window";"pages";q=90;w=60' },
    { quota: 90, windowSeconds: 60 },
  ],
  [
    'hapi',
    { 'x-ratelimit-pathlimit': 90, 'x-ratelimit-pathremaining': 7 },
    { quota: 90, policyName: 'path' },
  ],
  [
    'lemlist',
    {
      'x-ratelimit-remaining': 7,
      'x-ratelimit-reset': 'Wed Mar 10 2027 07:00:09 GMT-0500 (Eastern Standard Time)',
    },
    { resetSeconds: 9 },
  ],
])("%s's headers", (_, headers, limit) =>
  expect(parseRateLimitHeaders({ date: NOW, ...headers }).limits).toMatchObject([{ remaining: 7, ...limit }]),
);

/** A server with one of `create` for each partition that `nameOf` finds in a call. */
function partitioned(nameOf, create) {
  const servers = {};
  return (call, now) => (servers[nameOf(call)] ??= create(nameOf(call)))(call, now);
}

/** Serves `max` calls at once, for `ms` each. */
function capped(max, ms, answer) {
  let ends = [];
  return (_, now) => {
    ends = ends.filter((end) => end > now);
    const left = max - ends.length;
    if (left) ends.push(now + ms);
    return answer(left);
  };
}

/** Runs a job of spent calls, and then expects another to go at full speed. */
async function expectApart(net, spent, other) {
  const api = net.client({ maxWaitMs: 60_000 });
  expect((await job(30, Infinity, (n) => spent(api, n))).errors).toHaveLength(30);
  const { errors, seconds } = await job(20, Infinity, (n) => other(api, n));
  expect(errors).toEqual([]);
  expect(seconds).toBeLessThan(1);
}

describe('one that is spent does not hold up another:', () => {
  const spentIf = (isSpent) => network((call) => (isSpent(call) ? refuse({ 'retry-after': 40_000 }) : ok()));
  const PAGES = ['Invoices', 'Contacts', 'Payments', 'Accounts'];

  for (const path of [
    '/v1beta/models/%-2.5:generateContent',
    '/model/vendor.%-v1:0/converse',
    '/openai/deployments/%4/chat',
  ])
    simulate(`the models in ${path}`, () => {
      const ask = (model) => (api) => api.post(path.replace('%', model), {});
      return expectApart(
        spentIf(({ path }) => path.includes('pro')),
        ask('pro'),
        ask('flash'),
      );
    });

  simulate("Xero's tenants, over many routes", () => {
    const read = (tenant) => (api, n) =>
      api.get(`https://api.xero.com/api.xro/2.0/${PAGES[n % 4]}/${n}`, {
        headers: { 'Xero-Tenant-Id': tenant },
      });
    return expectApart(
      spentIf(({ headers }) => headers['xero-tenant-id'] === 'a'),
      read('a'),
      read('b'),
    );
  });

  for (const [name, send] of Object.entries({
    JSON: (api, url, chat_id) => api.post(url, { chat_id }),
    'a query': (api, url, chat_id) => api.get(url, { params: { chat_id } }),
  }))
    simulate(`Telegram's chats, in ${name}`, () => {
      const to = (chat) => (api, n) =>
        send(api, `https://api.telegram.org/bot1:a/sendMessage?n=${chat}.${n}`, chat);
      return expectApart(
        spentIf(({ path }) => path.includes('n=-5.')),
        to(-5),
        to(6),
      );
    });

  simulate("Cerebras's models", () => {
    const net = network(({ body }) => {
      const left = body.model === 'big' ? 0 : 900;
      const headers = {
        'x-ratelimit-limit-requests-day': 1000,
        'x-ratelimit-remaining-requests-day': left,
        'x-ratelimit-reset-requests-day': 3000,
      };
      return left ? ok(headers) : refuse(headers);
    });
    const ask = (model) => (api) => api.post('/v1/chat/completions', { model });
    return expectApart(net, ask('big'), ask('small'));
  });
});

simulate('rows that are called models share one budget', async () => {
  const limiter = fixedWindow(10, 5000);
  const net = network((_, now) => {
    const { allowed, remaining, resetMs } = limiter(now);
    return (allowed ? ok : refuse)({ ratelimit: `"a";r=${remaining};t=${Math.ceil(resetMs / 1000)}` });
  });
  const api = net.client();
  await job(60, Infinity, (n) => (n % 2 ? api.post(`/models/${n}/train`) : api.get(`/models/m${n}/files`)));
  expect(net.refusals()).toBe(0);
});

simulate("Microsoft Graph's mailboxes each have four calls in flight", async () => {
  const mailbox = () => capped(4, 300, (left) => (left ? ok() : refuse({ 'retry-after': 1 })));
  const net = network(
    partitioned(({ path }) => path.split('/')[5], mailbox),
    { service: () => 300 },
  );
  const api = net.client();
  const read = (n) =>
    api.get(`https://graph.microsoft.com/v1.0/users/${'abcdefghijklmnopqrst'[n % 20]}@a.test/messages/${n}`);
  const { errors, seconds } = await job(2000, Infinity, read);
  expect(errors).toEqual([]);
  expect(net.refusals()).toBe(0);
  expect(seconds).toBeLessThan(1.3 * 25 * 0.335);
});

simulate("Telegram's chats each go at their own rate", async () => {
  const chat = () => silent(slidingWindow(3, 3000), true);
  const net = network(partitioned(({ body }) => body.chat_id, chat));
  const api = net.client();
  const send = (n) => api.post('https://api.telegram.org/bot1:a/sendMessage', { chat_id: n % 20 });
  const { errors, seconds } = await job(600, Infinity, send);
  expect(errors).toEqual([]);
  expect(seconds).toBeLessThan(2 * 27);
});

simulate('a message to each of many Telegram chats keeps to the limit of the bot', async () => {
  const net = network(silent(fixedWindow(30, 1000), true));
  const api = net.client();
  const send = (chat_id) => api.post('https://api.telegram.org/bot1:a/sendMessage', { chat_id });
  const { errors, seconds } = await job(1500, Infinity, send);
  expect(errors).toEqual([]);
  expect(seconds).toBeLessThan(1.4 * 50);
});

simulate('each Airtable base gets five calls a second, and no lockout', async () => {
  const net = network(
    partitioned(
      ({ path }) => path.split('/')[4],
      () => silent(slidingWindow(5, 1000)),
    ),
  );
  const api = net.client();
  const { seconds } = await job(600, Infinity, (n) =>
    api.get(`https://api.airtable.com/v0/app${n % 2}/Rows/${n}`),
  );
  expect(net.refusals()).toBe(0);
  expect(seconds).toBeLessThan(64);
});

simulate("MinIO's headers count the calls in flight", async () => {
  const headers = (left) => ({ server: 'MinIO', 'x-ratelimit-limit': 4, 'x-ratelimit-remaining': left });
  const answer = (left) =>
    left ? ok(headers(left)) : refuse(headers(0), '<Code>TooManyRequests</Code>', 503);
  const net = network(capped(4, 60, answer), { service: () => 60 });
  const [api, bare] = [net.client(), net.bare()];
  const pool = await job(200, 4, (n) => bare.get(`/bucket/${n}`));
  const { errors, seconds } = await job(200, Infinity, (n) => api.get(`/bucket/${n}`));
  expect(errors).toEqual([]);
  expect(seconds).toBeLessThan(1.1 * pool.seconds);
});
