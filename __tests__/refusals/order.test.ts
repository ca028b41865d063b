// A call that is sent again must not undo a later one.
import { fixedWindow } from '../../examples/servers/limiters.js';
import { onFakeTime, sleep } from '../support/clock.js';
import { job, network, ok, refuse, silent, simulate } from '../support/network.js';

/** A network whose server lists the values that it has accepted. */
function recording(server, options?) {
  const written = [];
  const net = network((call, now) => {
    const answer = server(call, now);
    if (!answer.refused) written.push(call.body?.value);
    return answer;
  }, options);
  return { net, written };
}
const refusingOnce =
  (value, headers = {}, isDone = false) =>
  ({ body }) =>
    body?.value === value && !isDone ? ((isDone = true), refuse(headers)) : ok();

test.each([true, false])('under maxConcurrent: 1, 30 writes keep their order; Retry-After: %s', (tells) =>
  onFakeTime(async () => {
    const { net, written } = recording(silent(fixedWindow(5, 2000), tells));
    const api = net.client({ maxConcurrent: 1 });
    await job(30, Infinity, (value) => api.post(value % 2 ? '/messages' : '/edits', { value }));
    expect(net.refusals()).toBeGreaterThan(0);
    expect(written).toEqual([...Array(30).keys()]);
  }),
);

test.each(['put', 'patch', 'delete'])('a %s does not overtake a refused PUT to the same URL', (method) =>
  onFakeTime(async () => {
    const { net, written } = recording(refusingOnce('old', { 'retry-after': 10 }));
    const api = net.client();
    const old = api.put('/files/1', { value: 'old' });
    await sleep(100);
    await Promise.all([
      old,
      api.request({ method, url: '/files/1', data: { value: 'new' } }),
      api.put('/files/2', { value: 'other' }),
    ]);
    expect(written).toEqual(['other', 'old', 'new']);
  }),
);

simulate('a refused write that a later one has already passed is not sent again', async () => {
  const { net, written } = recording(refusingOnce('old'), { leg: () => 10 });
  const api = net.client();
  await api.get('/files');
  const [old, fresh] = await Promise.allSettled(
    ['old', 'new'].map((value) => api.put('/files/1', { value })),
  );
  expect(old.reason.response.status).toBe(429);
  expect(fresh.value.status).toBe(200);
  expect(written.at(-1)).toBe('new');
});

simulate('writes to one URL go side by side while none is refused', async () => {
  const net = network(() => ok());
  const api = net.client();
  await api.get('/files');
  await job(10, Infinity, (value) => api.put('/files/1', { value }));
  expect(net.mostInFlight()).toBe(10);
});

simulate('a write that is cancelled while it waits lets the next one go', async () => {
  const { net, written } = recording(refusingOnce('old', { 'retry-after': 30 }));
  const api = net.client();
  const controller = new AbortController();
  const old = api.put('/files/1', { value: 'old' }, { signal: controller.signal }).catch(({ code }) => code);
  setTimeout(() => controller.abort(), 5000);
  await sleep(100);
  await api.put('/files/1', { value: 'new' });
  expect(await old).toBe('ERR_CANCELED');
  expect(written).toEqual(['new']);
  expect(performance.now()).toBeLessThan(6000);
});

simulate('a repeat of a refused GET waits with it', async () => {
  const net = network(() => (performance.now() < 20_000 ? refuse({ 'retry-after': 20 }) : ok()));
  const api = net.client();
  const first = api.get('/report');
  await sleep(5000);
  await Promise.all([first, api.get('/report'), api.get('/report')]);
  expect(net.refusals()).toBe(1);
});
