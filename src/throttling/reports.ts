// How a budget changes when a request ends. Answers come in any order, and some never come.
import { amountOf, type Load } from '../cost.js';
import { CONCURRENT, type RateLimitInfo } from '../headers/info.js';
import {
  capacityOf,
  clearAt,
  costOf,
  covers,
  idOf,
  levelOf,
  refilled,
  resetOf,
  type Budget,
} from './budget.js';
import { learn } from './estimate.js';
import { backoff } from './hold.js';

/** How a budget stood when a request was sent. */
export interface Mark {
  id: string;
  ended: number;
  /** The request went to find out what a reset had freed. */
  due: boolean;
}

/** A request that has just ended, as one budget sees it. */
export interface Ending {
  load: Load;
  mark?: Mark;
  sentAt: number;
  /** The key's tick when it was sent, and now. */
  sentTick: number;
  tick: number;
  /** Requests that ended with no report while it was out. */
  lostMeanwhile: number;
  /** The other requests in flight, and their cost. */
  flying: number;
  flyingCost: number;
  /** Random, from 0 to 1. */
  jitter: number;
}

/** Resets are whole seconds, rounded up. */
const ROUNDING_MS = 1000;
const HISTORY_LENGTH = 100;

const windowOf = ({ span, info }: Budget) => Math.max(span, (info.windowSeconds ?? 0) * 1000);

export const createBudget = (info: RateLimitInfo, now: number): Budget => ({
  id: idOf(info),
  info,
  lowest: 0,
  counted: 0,
  at: now,
  ended: 0,
  unanswered: 0,
  tick: 0,
  openedTick: 0,
  timed: false,
  earliest: 0,
  latest: 0,
  risen: false,
  span: 0,
  sentAt: now,
  endedAt: now,
  history: [],
  strikes: 0,
  rivalsUntil: 0,
  low: false,
  estimate: undefined,
});

/** Takes in what a request's answer reported. */
export function report(budget: Budget, info: RateLimitInfo, ending: Ending, now: number): void {
  const { mark, sentAt, sentTick, tick } = ending;
  const first = !budget.openedTick;
  const level = levelOf(budget, now);
  const lowest = refilled(budget, budget.lowest, now);
  const cost = costOf(budget, ending.load);
  const priced = amountOf(ending.load, info.quotaUnit) !== undefined;
  const counted = refilled(budget, budget.counted, now) - cost;
  // Requests that ended while this one was out may have reached the server after it did.
  const overlap = mark
    ? budget.ended - mark.ended
    : ending.lostMeanwhile * cost + (budget.tick > sentTick ? budget.ended : 0);
  const floor = info.remaining - overlap;

  const rate = refillRate(budget, info);
  budget.info = rate === info.refillPerSecond ? info : { ...info, refillPerSecond: rate };
  budget.ended += cost;
  budget.endedAt = budget.at = now;

  if (info.quotaUnit === CONCURRENT) {
    const ours = info.remaining + 1 + ending.flying + overlap;
    budget.lowest = budget.counted = Math.min(info.quota ?? Math.max(level, info.remaining + 1), ours);
    budget.openedTick = tick;
    return;
  }

  // A window's length bounds its reset, and a reset of 0 says nothing.
  const ms = rate ? 0 : (info.resetSeconds ?? info.windowSeconds ?? 0) * 1000;
  const timed = ms > 0;
  // Only a request sent after the current report came can know better than that report.
  const fresh = sentTick >= budget.tick;
  const inWindow = sentTick >= budget.openedTick;
  const laterWindow = timed && info.resetSeconds && sentAt + ms - ROUNDING_MS > budget.earliest;
  const changed = fresh && (timed !== budget.timed || (!overlap && floor > (priced ? counted : level)));
  const opens = first || (inWindow && (mark?.due || laterWindow || changed));

  if (opens) {
    budget.lowest = info.remaining;
    budget.counted = floor;
    budget.tick = budget.openedTick = tick;
    budget.timed = timed;
    budget.earliest = budget.latest = now + ms;
    budget.risen = false;
    budget.strikes = !first && !covers(info.remaining, cost) ? budget.strikes + 1 : 0;
    budget.low &&= floor <= level;
    budget.unanswered = 0;
  } else {
    // A straggler may speak of the window before, so it takes off no more than it can have cost.
    const straggler = !inWindow && mark && !mark.due;
    budget.lowest = fresh
      ? info.remaining
      : Math.min(lowest, straggler ? Math.max(info.remaining, lowest - cost) : info.remaining);
    // An estimated cost is no ground for a count of our own.
    budget.counted = priced
      ? Math.max(counted, floor)
      : budget.lowest > lowest
        ? Math.max(level, floor)
        : budget.lowest;
    budget.risen ||= budget.counted > (priced ? counted : level);
    if (budget.lowest !== lowest) budget.tick = tick;
    if (timed) budget.latest = Math.max(budget.latest, now + ms);
    if (timed && !straggler) budget.earliest = Math.min(budget.earliest, now + ms);
  }

  budget.span = Math.max(budget.span, ms, (info.resetSeconds ?? 0) * 1000);
  if (!budget.timed) budget.earliest = budget.latest = now + backoff(budget.strikes, ending.jitter);
  else if (priced) sharpenReset(budget, cost, ending.flying, overlap > 0, now);

  if (!priced) {
    const drop = level - levelOf(budget, now);
    if (!first && !mark?.due && (drop > 0 || !opens))
      budget.estimate = learn(budget.estimate, drop, ending.flying);
  } else if (first) {
    // A few units gone from a new window suggest others starting beside us. The next answers will tell.
    const others = (info.quota ?? 0) - info.remaining - cost - ending.flyingCost;
    if (others > 0 && others <= info.quota! / 5) budget.rivalsUntil = now + 3 * (now - sentAt);
  } else if (
    (fresh || (inWindow && !rate && !budget.risen)) &&
    !mark?.due &&
    info.remaining + (rate ? 1 + (rate * (now - sentAt)) / 1000 : 0) < counted - ending.flyingCost
  ) {
    budget.rivalsUntil = now + Math.max(3 * budget.span, 10_000);
  }
}

/** A rate comes from rounded figures, which matter least in the report of the emptiest bucket. A full one has none. */
function refillRate(
  { info: known, span }: Budget,
  { refillPerSecond, resetSeconds = 0, quota }: RateLimitInfo,
): number | undefined {
  const better = !known.refillPerSecond || quota !== known.quota || resetSeconds * 1000 > span * 0.9;
  if (!refillPerSecond) return known.refillPerSecond;
  return better ? refillPerSecond : Math.min(refillPerSecond, known.refillPerSecond!);
}

/**
 * Where our own requests fill a window, we know when the oldest of them leaves it, which a reset in
 * whole seconds may hide for up to a second, and answers that overlap may leave in doubt.
 */
function sharpenReset(budget: Budget, cost: number, flying: number, inDoubt: boolean, now: number): void {
  const { history, ended } = budget;
  const window = windowOf(budget);
  if (!history.length) history.push([now - window - ROUNDING_MS, 0]);
  const grain = window / HISTORY_LENGTH;
  const last = history[history.length - 1]!;
  if (Math.floor(last[0] / grain) === Math.floor(now / grain)) {
    last[0] = now;
    last[1] = ended;
  } else {
    history.push([now, ended]);
  }
  while (history[1]![0] + window + ROUNDING_MS <= now) history.shift();

  if (flying || now < budget.rivalsUntil || covers(levelOf(budget, now), cost)) return;
  const [oldest = Infinity] = history.find(([, then]) => ended - then + cost <= capacityOf(budget)) ?? [];
  const freeAt = oldest + window;
  const reset = resetOf(budget);
  const hidden = reset - Math.max(freeAt, now) <= ROUNDING_MS || (inDoubt && freeAt < now + ROUNDING_MS);
  if (hidden && freeAt < reset && freeAt > now - ROUNDING_MS + 1) budget.earliest = budget.latest = freeAt;
}

/** Takes in a request that ended with no report on this budget. The server may have counted it, so it stays subtracted. */
export function lose(budget: Budget, ending: Pick<Ending, 'load' | 'mark' | 'jitter'>, now: number): void {
  if (budget.info.quotaUnit === CONCURRENT) return;
  const cost = costOf(budget, ending.load);
  budget.ended += cost;

  if (budget.info.refillPerSecond || !ending.mark?.due || now < resetOf(budget)) {
    // With no report to correct it, a rate that was rounded up would be paid back too soon.
    const debt = budget.info.refillPerSecond ? 2 * cost : cost;
    budget.lowest = refilled(budget, budget.lowest, now) - debt;
    budget.counted = refilled(budget, budget.counted, now) - debt;
    budget.at = budget.endedAt = now;
  } else if ((budget.unanswered += cost) >= capacityOf(budget) && now >= clearAt(budget)) {
    // A whole window has gone unanswered.
    budget.lowest = budget.counted = budget.unanswered = 0;
    budget.at = budget.endedAt = now;
    budget.earliest = budget.latest = now + (windowOf(budget) || backoff(budget.strikes, ending.jitter));
  }
}
