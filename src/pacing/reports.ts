// How a budget changes when a request ends. Answers come in any order, and some never come.
import { amountOf, type Load } from '../model/cost.js';
import { CONCURRENT, type RateLimitInfo } from '../model/info.js';
import {
  capacityOf,
  clearAt,
  costOf,
  covers,
  idOf,
  levelOf,
  refilled,
  resetOf,
  ROUNDING_MS,
  windowOf,
  type Budget,
} from './budget.js';
import { learn } from './estimate.js';
import { remember, sharpenReset } from './history.js';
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

/** A report, set beside what we believed when it came. */
interface Reading {
  remaining: number;
  /** The least that can be left: requests that ended while this one was out may have reached the server after it. */
  floor: number;
  /** Until the reset; 0 if it names none. */
  resetMs: number;
  cost: number;
  /** Whether the cost is known, not estimated. Only then is our own count worth keeping. */
  priced: boolean;
  /** Our bounds, with this request taken off the count. */
  level: number;
  lowest: number;
  counted: number;
  /** The request was sent after the current report came, and only such a one can know better than it. */
  fresh: boolean;
  /** It was sent after this window opened. */
  inWindow: boolean;
}

/** Takes in what a request's answer reported. */
export function report(budget: Budget, info: RateLimitInfo, ending: Ending, now: number): void {
  const { mark, flying } = ending;
  const first = !budget.openedTick;
  const rate = refillRate(budget, info);
  const reading = read(budget, info, Boolean(rate), ending, now);
  const { remaining, floor, resetMs, cost, priced, level } = reading;

  budget.info = rate === info.refillPerSecond ? info : { ...info, refillPerSecond: rate };
  budget.ended += cost;
  budget.endedAt = budget.at = now;

  if (info.quotaUnit === CONCURRENT) {
    // The free slots, and all that may have been ours: this request, and those that overlapped it.
    const ours = remaining + 1 + flying + (remaining - floor);
    budget.lowest = budget.counted = Math.min(info.quota ?? Math.max(level, remaining + 1), ours);
    budget.openedTick = ending.tick;
    return;
  }

  const opens = first || opensWindow(budget, reading, ending);
  if (opens) open(budget, reading, ending, now);
  else refine(budget, reading, ending, now);

  budget.span = Math.max(budget.span, resetMs, (info.resetSeconds ?? 0) * 1000);
  if (!budget.timed) {
    budget.earliest = budget.latest = now + backoff(budget.strikes, ending.jitter);
  } else if (priced) {
    remember(budget, now);
    if (!flying) sharpenReset(budget, cost, floor < remaining, now);
  }

  if (mark?.due) return;
  if (priced) return watchForRivals(budget, reading, ending, first, now);
  const drop = level - levelOf(budget, now);
  if (!first && (drop > 0 || !opens)) budget.estimate = learn(budget.estimate, drop, flying);
}

function read(budget: Budget, info: RateLimitInfo, refills: boolean, ending: Ending, now: number): Reading {
  const { remaining, quotaUnit } = info;
  const { mark, sentTick } = ending;
  const cost = costOf(budget, ending.load);
  const fresh = sentTick >= budget.tick;
  const overlap = mark ? budget.ended - mark.ended : ending.lostMeanwhile * cost + (fresh ? 0 : budget.ended);
  return {
    remaining,
    floor: remaining - overlap,
    // A window's length bounds its reset, and a reset of 0 says nothing.
    resetMs: refills ? 0 : (info.resetSeconds ?? info.windowSeconds ?? 0) * 1000,
    cost,
    priced: amountOf(ending.load, quotaUnit) !== undefined,
    level: levelOf(budget, now),
    lowest: refilled(budget, budget.lowest, now),
    counted: refilled(budget, budget.counted, now) - cost,
    fresh,
    inWindow: sentTick >= budget.openedTick,
  };
}

/** Whether the report is of a new window: it was a probe's, its reset is surely a later one, or it plainly has more. */
function opensWindow(budget: Budget, reading: Reading, { mark, sentAt }: Ending): boolean {
  const { remaining, floor, resetMs } = reading;
  if (!reading.inWindow) return false;
  if (mark?.due) return true;
  if (resetMs && budget.info.resetSeconds && sentAt + resetMs - ROUNDING_MS > budget.earliest) return true;
  const more = floor === remaining && floor > (reading.priced ? reading.counted : reading.level);
  return reading.fresh && (more || resetMs > 0 !== budget.timed);
}

function open(
  budget: Budget,
  { remaining, floor, resetMs, cost, level }: Reading,
  { tick }: Ending,
  now: number,
): void {
  budget.strikes = budget.openedTick && !covers(remaining, cost) ? budget.strikes + 1 : 0;
  budget.lowest = remaining;
  budget.counted = floor;
  budget.tick = budget.openedTick = tick;
  budget.timed = resetMs > 0;
  budget.earliest = budget.latest = now + resetMs;
  budget.risen = false;
  budget.low &&= floor <= level;
  budget.unanswered = 0;
}

/** Takes in a further report of the same window. */
function refine(budget: Budget, reading: Reading, { mark, tick }: Ending, now: number): void {
  const { remaining, floor, resetMs, priced, level, lowest, counted } = reading;
  // A straggler may speak of the window before, so it takes off no more than it can have cost.
  const straggler = !reading.inWindow && mark && !mark.due;
  const reported = straggler ? Math.max(remaining, lowest - reading.cost) : remaining;
  budget.lowest = reading.fresh ? remaining : Math.min(lowest, reported);
  if (budget.lowest !== lowest) budget.tick = tick;

  if (priced) budget.counted = Math.max(counted, floor);
  else budget.counted = budget.lowest > lowest ? Math.max(level, floor) : budget.lowest;
  budget.risen ||= budget.counted > (priced ? counted : level);

  if (!resetMs) return;
  budget.latest = Math.max(budget.latest, now + resetMs);
  if (!straggler) budget.earliest = Math.min(budget.earliest, now + resetMs);
}

/** When the budget falls faster than our own sending explains, someone shares the key. */
function watchForRivals(
  budget: Budget,
  reading: Reading,
  { sentAt, flyingCost }: Ending,
  first: boolean,
  now: number,
): void {
  const { quota = 0, refillPerSecond: rate } = budget.info;
  const { remaining, cost, counted } = reading;
  if (first) {
    // A few units gone from a new window suggest others starting beside us. The next answers will tell.
    const others = quota - remaining - cost - flyingCost;
    if (others > 0 && others <= quota / 5) budget.rivalsUntil = now + 3 * (now - sentAt);
    return;
  }
  // Where the budget rises too, an old report is low for no rival's sake.
  const comparable = reading.fresh || (reading.inWindow && !rate && !budget.risen);
  const slack = rate ? 1 + (rate * (now - sentAt)) / 1000 : 0;
  if (comparable && remaining + slack < counted - flyingCost)
    budget.rivalsUntil = now + Math.max(3 * budget.span, 10_000);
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
