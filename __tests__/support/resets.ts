// Prints the next resets of some calendars. A process of its own, since a host's time zone is fixed at start.
import { PERIODS } from '../../src/quota/calendar.js';

const resets = JSON.parse(process.argv[2]).map(([strategy, calendar, from, expected]) => {
  let now = Date.parse(from);
  return expected.map(() =>
    new Date((now = PERIODS[strategy](calendar, now).resetAt)).toISOString().slice(0, 16),
  );
});
console.log(JSON.stringify(resets));
