// A secret in a path reaches neither the store nor the log.
import createDebug from 'debug';
import { MemoryStore } from '../../src/index.js';
import { harness, ietf, tick, useFakeTime } from '../support/harness.js';

useFakeTime();

function textOf(store, replace?) {
  let text;
  store.update('pace:api.test', (record) => {
    ({ text } = record);
    return replace && { text: text.replaceAll(...replace), counts: [], ttlMs: Infinity };
  });
  return text;
}

test.each([
  ['/services/TABCDEFGH/BIJKLMNOP/', 'qwErtyUiopAsdfGhjklZxcvb'],
  ['/', 'qwertyuiopasdfghjklzxcvb'],
  ['/api/webhooks/123/', 'opensesame'],
  ['/trigger/lights/with/key/', 'bananas'],
  ['/notify/', 'aBcDeFgHiJ'],
])('%s%s', async (path, secret) => {
  const store = new MemoryStore();
  const log = jest.spyOn(createDebug, 'log').mockImplementation();
  createDebug.enable('axios-quota');
  const { learn, sent } = harness({ store });
  await learn({ ...ietf(0, 5), 'retry-after': '5' }, 429, path + secret);
  await tick(10_000);
  await sent[1].answer(ietf(3, 5));
  createDebug.disable();
  expect(log).toHaveBeenCalled();
  expect(JSON.stringify(log.mock.calls)).not.toContain(secret);
  expect(textOf(store)).not.toContain(secret);
});

test('a route that an earlier release stored in full still binds, and is masked', async () => {
  const [store, secret] = [new MemoryStore(), 'qwertyuiopasdfghjklzxcvb'];
  const isRateLimited = ({ status }) => status === 429 && { scope: 'route', resend: false };
  await harness({ store, isRateLimited }).learn({ 'retry-after': '30' }, 429, '/plain');
  textOf(store, ['/plain', `/${secret}`]);

  const { get, sent } = harness({ store }, () => []);
  get(`/${secret}`);
  await tick(2000);
  expect(sent).toHaveLength(0);
  expect(textOf(store)).not.toContain(secret);
});
