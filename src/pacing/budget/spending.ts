// Our own side of a budget: what we have sent, and by when the server has counted it.
import type { Report } from '../../model/outcome.js';
import { coarsen, enter, grained, spentAfter, trim, withdraw } from '../log.js';
import type { Scope, Ticket } from '../state.js';
import { LAG_MS, levelOf, SECOND, type Budget, type Mark } from './budget.js';
import { hasHeld } from './search.js';

const MAX_LOG_LENGTH = 320;
/** How long a call is taken to need to reach the server, if no answer comes sooner. */
const [TIGHT_MARGIN_MS, MARGIN_MS, MAX_MARGIN_MS] = [70, 250, 500];
/** The very first call opens the server's window, and may take this long to get there. */
const MAX_WAKING_MS = 2.5 * SECOND;
/** So many first calls may have had to open connections, so their mean does not show that the server is slow. */
const OPENING_CALLS = 32;

/** Too short a margin draws refusals. Too long a one is lost from each window, but only where answers are slower than it. */
function marginOf(budget: Budget): number {
  const { windowMs, size, flow, answers, newest } = budget;
  const { meanMs = 0, leastMs = 0 } = answers ?? {};
  // Among quick answers, a late one was probably held up on its way, as by a new connection or a stalled process.
  const areQuick = leastMs < TIGHT_MARGIN_MS && (meanMs < MARGIN_MS || newest.sequence < OPENING_CALLS);
  if (answers && areQuick) return SECOND;
  // A bucket loses nothing by a margin that is well under the time it takes to fill.
  if (flow && !flow.origin) return Math.min(MAX_MARGIN_MS, Math.max(TIGHT_MARGIN_MS, size / flow.rate / 4));
  const pays = meanMs >= 100 && (flow || hasHeld(budget));
  // The spread of quick answers may be the network's. That of slow ones is the server's.
  const spreadMs = meanMs < SECOND ? 1.5 * (meanMs - leastMs) : 0;
  return Math.min(
    MAX_MARGIN_MS,
    Math.max(windowMs / 16, pays ? Math.min(MARGIN_MS, TIGHT_MARGIN_MS + spreadMs) : MARGIN_MS),
  );
}

/** A bucket whose rate is stated may have no window. */
const logTime = ({ windowMs, size }: Budget, time: number, cost: number) =>
  grained(time, Math.min(windowMs || SECOND, 4 * SECOND), size / cost);

/** Takes a call off the budget. It may leave up to `slackMs` from now. */
export function spend(budget: Budget, cost: number, now: number, slackMs = 0): Mark {
  const { id, log, size } = budget;
  const [racing, lagging] = [spentAfter(log, now), spentAfter(log, now - LAG_MS)];
  const loggedAt = logTime(budget, now + slackMs + marginOf(budget), cost);
  enter(log, loggedAt, cost);
  // Only the last two budgets' worth can stand in a call's way, but a slow answer is read against the spending of its own time.
  const keptMs = LAG_MS + 3 * (budget.answers?.meanMs ?? 0);
  trim(log, (at, amount) => at < now - keptMs && log.used - amount >= 2 * size);
  if (log.entries.length > MAX_LOG_LENGTH) coarsen(log, now - LAG_MS);
  if (budget.flow) [budget.left, budget.at] = [levelOf(budget, now), now];
  budget.left -= cost;
  budget.spent += cost;
  budget.sentAt = now;
  return {
    id,
    cost,
    left: budget.left,
    spent: budget.spent,
    sequence: ++budget.sent,
    loggedAt,
    racing,
    lagging,
  };
}

/** A call that has ended has surely been counted by now, if it was at all. */
export function confirm(budget: Budget, mark: Mark, sentAt: number, now: number): void {
  const answerMs = now - sentAt;
  const { meanMs = answerMs, leastMs = 0 } = budget.answers ?? {};
  // Both follow the answers, the least of them slowly upwards.
  budget.answers = {
    meanMs: meanMs + (answerMs - meanMs) / 16,
    leastMs: Math.min(answerMs, leastMs + (meanMs - leastMs) / 32),
  };
  if (countedBy(mark, sentAt, now) === now)
    enter(budget.log, logTime(budget, now, mark.cost), withdraw(budget.log, mark.loggedAt, mark.cost));
}

/** The latest time at which the server can have counted a call. A first one may have waited for a connection, or for the server to wake. */
export const countedBy = ({ loggedAt, left, sequence }: Mark, sentAt: number, now: number) =>
  left === -Infinity && now - sentAt <= (sequence === 1 ? MAX_WAKING_MS : SECOND)
    ? now
    : Math.min(now, loggedAt);

export function refund(budget: Budget, { loggedAt, cost }: Mark): void {
  withdraw(budget.log, loggedAt, cost);
  budget.left += cost;
  budget.spent -= cost;
}

/** Enters in a new budget the calls that its route has sent so far, and what the first report shows of earlier spending. */
export function catchUp(
  budget: Budget,
  report: Report,
  { call, sentAt, sequence, beside }: Ticket,
  scope: Scope,
  cost: number,
  now: number,
): void {
  const times =
    scope.firstSends ?? Array<number>(Math.min(MAX_LOG_LENGTH, 1 + beside + scope.sent - sequence)).fill(now);
  for (const time of times) enter(budget.log, firstLogTime(time), cost);
  const used = budget.size - report.remaining;
  enter(
    budget.log,
    Math.ceil(Math.min(now, sentAt + SECOND)),
    used - cost * Math.min(sequence, times.length),
  );
  // Later calls may have overtaken this one, so only what they cannot explain is surely older.
  budget.full = { at: times[0]!, spent: cost * scope.sent - Math.max(used, cost * times.length) };
  budget.origin = { route: call.route.name, sent: scope.sent };
  budget.sent = scope.sent;
  budget.spent = scope.sent * cost;
  budget.left = report.remaining - cost * (scope.sent - sequence + beside);
}

const firstLogTime = (sentAt: number) => Math.ceil(sentAt + MARGIN_MS);

/** Stands in for the mark of a call that left before its route was known to draw on the budget. */
export function lateMark(
  budget: Budget,
  { call, sentAt, sequence, beside }: Ticket,
  cost: number,
  now: number,
): Mark {
  const racing = cost * beside;
  const { id, origin } = budget;
  if (origin?.route === call.route.name && sequence <= origin.sent)
    return {
      id,
      cost,
      left: -Infinity,
      spent: sequence * cost,
      sequence,
      loggedAt: firstLogTime(sentAt),
      racing,
      lagging: racing,
    };
  // Its report may have missed all that was counted since it left, and more that we do not know of.
  const missed = racing + spentAfter(budget.log, sentAt);
  return { ...spend(budget, cost, now), left: -Infinity, racing: missed, lagging: missed + budget.size };
}
