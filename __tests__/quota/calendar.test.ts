import * as fc from 'fast-check';
import { execFileSync } from 'node:child_process';

const LA = { timeZone: 'America/Los_Angeles' };

/** A strategy, its calendar, a time, and the resets that follow, in UTC. */
const CASES = {
  'midnight UTC by default': ['daily', {}, '2027-12-31T23:59:59Z', ['2028-01-01T00:00', '2028-01-02T00:00']],
  'Los Angeles, over a 23-hour day': [
    'daily',
    LA,
    '2027-03-13T20:00Z',
    ['2027-03-14T08:00', '2027-03-15T07:00', '2027-03-16T07:00'],
  ],
  'Los Angeles, over a 25-hour day': [
    'daily',
    LA,
    '2027-11-06T20:00Z',
    ['2027-11-07T07:00', '2027-11-08T08:00', '2027-11-09T08:00'],
  ],
  'an hour that is skipped': [
    'daily',
    { ...LA, resetHour: 2 },
    '2027-03-13T20:00Z',
    ['2027-03-14T10:00', '2027-03-15T09:00'],
  ],
  'an hour that comes twice': [
    'daily',
    { ...LA, resetHour: 1 },
    '2027-11-06T20:00Z',
    ['2027-11-07T08:00', '2027-11-08T09:00'],
  ],
  'a midnight that is skipped': [
    'daily',
    { timeZone: 'America/Santiago' },
    '2027-09-04T12:00Z',
    ['2027-09-05T04:00', '2027-09-06T03:00'],
  ],
  'the hour after the clocks go back in London': [
    'daily',
    { timeZone: 'Europe/London', resetHour: 2 },
    '2026-10-24T12:00Z',
    ['2026-10-25T02:00', '2026-10-26T02:00'],
  ],
  'a half-hour zone, before the hour': [
    'daily',
    { timeZone: 'Asia/Kolkata', resetHour: 9 },
    '2027-06-01T03:00Z',
    ['2027-06-01T03:30', '2027-06-02T03:30'],
  ],
  'weeks from Monday': ['weekly', {}, '2027-01-03T23:00Z', ['2027-01-04T00:00', '2027-01-11T00:00']],
  'weeks from Sunday in Tokyo': [
    'weekly',
    { weekStartsOn: 0, timeZone: 'Asia/Tokyo' },
    '2027-01-02T15:00Z',
    ['2027-01-09T15:00'],
  ],
  'billing day 31': [
    'monthly',
    { resetDay: 31 },
    '2027-01-05T00:00Z',
    ['2027-01-31T00:00', '2027-02-28T00:00', '2027-03-31T00:00', '2027-04-30T00:00'],
  ],
  'billing day 30 in a leap year': [
    'monthly',
    { resetDay: 30 },
    '2027-12-30T00:00Z',
    ['2028-01-30T00:00', '2028-02-29T00:00'],
  ],
};

const HOSTS = ['UTC', 'America/Los_Angeles', 'Europe/Berlin', 'Australia/Lord_Howe'];

function resetsOn(TZ, cases) {
  const args = ['--import', 'tsx', '__tests__/support/resets.ts', JSON.stringify(cases)];
  return JSON.parse(execFileSync(process.execPath, args, { env: { ...process.env, TZ }, encoding: 'utf8' }));
}

describe.each(HOSTS)('on a host in %s', (TZ) => {
  let resets;
  beforeAll(() => (resets = resetsOn(TZ, Object.values(CASES))));

  test.each(Object.keys(CASES).map((name, index) => [name, index]))('%s', (name, index) =>
    expect(resets[index]).toEqual(CASES[name][3]),
  );
});

test("each period's edge is the same under any host time zone", () => {
  const zones = [
    ...HOSTS,
    'Europe/London',
    'America/Santiago',
    'Asia/Kathmandu',
    'Pacific/Apia',
    'America/Havana',
  ];
  const calendar = fc.record({
    timeZone: fc.constantFrom(...zones),
    resetHour: fc.oneof(fc.nat(3), fc.nat(23)),
    weekStartsOn: fc.nat(6),
    resetDay: fc.integer({ min: 1, max: 31 }),
  });
  // In the weeks when clocks change.
  const from = fc
    .tuple(fc.integer({ min: 2026, max: 2030 }), fc.constantFrom(2, 3, 8, 9, 10), fc.nat(30), fc.nat(23))
    .map((parts) => new Date(Date.UTC(...parts)));
  const cases = Array.from(
    fc.sample(
      fc.tuple(
        fc.constantFrom('daily', 'daily', 'weekly', 'monthly'),
        calendar,
        from,
        fc.constant(Array(14).fill(0)),
      ),
      { seed: 1, numRuns: 400 },
    ),
  );
  const [first, ...others] = [...HOSTS, 'America/Santiago'].map((TZ) => resetsOn(TZ, cases));
  for (const resets of others) expect(resets).toEqual(first);
});
