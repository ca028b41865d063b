// Whatever a server has said or done, full speed comes back once it is truthful.
import * as fc from 'fast-check';
import { ietf, skewed } from '../../examples/servers/apis.js';
import { slidingWindow } from '../../examples/servers/limiters.js';
import { onFakeTime, sleep } from '../support/clock.js';
import { network, ok, refuse } from '../support/network.js';
import { expectAlways } from '../support/seeds.js';

const [MAX, WINDOW_MS, MAX_PAUSE_MS] = [20, 2000, 300_000];
const SERVERS = [
  () => ietf(MAX, WINDOW_MS),
  () => ietf(MAX, WINDOW_MS, slidingWindow(MAX, WINDOW_MS)),
  () => skewed(MAX, WINDOW_MS, 5300),
];

const amount = fc.constantFrom(0, 1, 3, MAX, 1e9, -1, 'NaN');
const seconds = fc.constantFrom(0, 1, 20, 3600, 1e8, undefined);
/** One way of answering, which lasts for a spell. */
const misdeed = fc.oneof(
  fc.record({
    kind: fc.constant('absurd'),
    quota: amount,
    remaining: amount,
    reset: seconds,
    window: seconds,
    unit: fc.constantFrom('requests', 'requests', 'concurrent-requests'),
  }),
  fc.record({ kind: fc.constant('refusing'), retryAfter: seconds }),
  fc.record({
    kind: fc.constantFrom('bare', 'stale', 'uncounted', 'hang', 'ECONNRESET', 'ECONNREFUSED', 'failing'),
  }),
);
const spells = fc.array(
  fc.record({ misdeed, ms: fc.integer({ min: 200, max: 20_000 }), share: fc.constantFrom(0.1, 0.5, 1) }),
  { minLength: 1, maxLength: 4 },
);

function misbehave({ kind, quota, remaining, reset, window, unit, retryAfter }, truth, last, isDated) {
  if (kind === 'refusing') return refuse({ 'retry-after': retryAfter });
  if (kind === 'failing') return { ...ok(), status: 503 };
  if (kind === 'uncounted') return ok();
  const answer = truth();
  if (kind === 'bare') return { ...answer, headers: {} };
  if (kind === 'stale') return { ...answer, headers: last.headers };
  if (kind !== 'absurd') return answer;
  const headers = isDated
    ? { 'x-ratelimit-limit': quota, 'x-ratelimit-remaining': remaining, 'x-ratelimit-reset': reset }
    : {
        ratelimit: `"default";r=${remaining}${reset === undefined ? '' : `;t=${reset}`}`,
        'ratelimit-policy': `"default";q=${quota};qu="${unit}"${window ? `;w=${window}` : ''}`,
      };
  return { ...answer, headers };
}

/** Whether the server itself has asked for more than a minute. */
const asksLong = ({ misdeed: { kind, quota, remaining, reset, retryAfter } }) =>
  retryAfter > 20 || (kind === 'absurd' && (remaining <= 3 || quota === 0) && reset > 20);

test('full speed comes back within a minute, or within maxPauseMs if the server asked for longer', async () => {
  const property = fc.asyncProperty(fc.nat(), fc.nat(SERVERS.length - 1), spells, (seed, which, spells) =>
    onFakeTime(
      async () => {
        const server = SERVERS[which]();
        let [spell, last] = [undefined, ok()];
        const present = () => (spell && Math.random() < spell.share ? spell.misdeed : undefined);
        const net = network(
          (call, now, misdeed = present()) =>
            misdeed
              ? misbehave(misdeed, () => server(call, now), last, which === 2)
              : (last = server(call, now)),
          { fault: (_, kind = present()?.kind) => /^(hang|E)/.test(kind) && kind },
        );
        const api = net.client({ maxPauseMs: MAX_PAUSE_MS });

        // More than the limit is offered throughout, though no more than 40 calls wait.
        let [served, running] = [0, true];
        void (async () => {
          for (; running; await sleep(50))
            if (api.limiter.getState().queued < 40)
              api.get('/items').then(
                () => served++,
                () => {},
              );
        })();

        await sleep(5000);
        for (spell of spells) await sleep(spell.ms);
        spell = undefined;
        await sleep(spells.some(asksLong) ? MAX_PAUSE_MS + 5000 : 60_000);
        const before = served;
        await sleep(10 * WINDOW_MS);
        running = false;
        expect(served - before).toBeGreaterThanOrEqual(0.8 * 10 * MAX);
      },
      { seed },
    ),
  );
  await expectAlways(property, 6, {
    // Dated resets, after answers with no headers and after a reset an hour away.
    examples: [
      [2147483640, 2, [{ misdeed: { kind: 'bare' }, ms: 17_175, share: 1 }]],
      [
        2147483623,
        2,
        [{ misdeed: { kind: 'absurd', quota: 20, remaining: 0, reset: 3600 }, ms: 6646, share: 0.5 }],
      ],
    ],
  });
}, 600_000);
