// `DEBUG=axios-quota`: one plain line for each thing learned and each wait. It names keys and routes, which hold no secret.
import createDebug from 'debug';
import { CONCURRENT } from '../model/info.js';
import { isMute, refillOf, type Budget } from '../pacing/budget/budget.js';
import { PAUSED, PENDING, REFUSED, type Hold } from '../pacing/hold.js';
import { paceOf, pauseOf } from '../pacing/refusals/controller.js';
import type { Pace } from '../pacing/refusals/meter.js';
import type { Key } from './keys.js';

const debug = createDebug('axios-quota');
/** The last line said of each subject, so that only news is printed. */
const lastLines = new WeakMap<Key, Map<string, string>>();

export function narrate(key: Key, line: string): void {
  debug('%s: %s', key.name, line);
}

export const seconds = (ms: number) => `${Number((ms / 1000).toPrecision(ms < 100_000 ? 2 : 6))} s`;

/** Such as `GET /repos/issues`. */
export const routeLabel = (name: string) =>
  name
    ? name.replace(/^(\S+) ([a-z]+)/, (_, path: string, method: string) => `${method.toUpperCase()} ${path}`)
    : 'every route';

/** A line is news if its `gist` is. */
function narrateNews(key: Key, subject: string, line: string | undefined, gist = line): void {
  const lines = lastLines.get(key) ?? new Map<string, string>();
  lastLines.set(key, lines);
  if (line && lines.get(subject) !== gist) narrate(key, line);
  if (gist) lines.set(subject, gist);
  else lines.delete(subject);
}

export function narrateLearning(key: Key): void {
  if (!debug.enabled) return;
  const { budgets, scopes, vendor } = key.cell.state;
  const now = key.cell.time(performance.now());
  narrateNews(key, 'vendor', vendor && `the headers are those of ${vendor}`);
  for (const budget of Object.values(budgets)) {
    const rate = refillOf(budget);
    narrateNews(
      key,
      budget.id,
      describeBudget(budget, now),
      rate ? `flows ${Math.round(Math.log2(rate))}` : undefined,
    );
  }
  for (const [name, scope] of Object.entries(scopes)) {
    const pause = pauseOf(scope);
    const why = pause?.name === 'given up' ? 'giving up on its calls; next try in' : 'refused; pausing for';
    narrateNews(
      key,
      `pause ${name}`,
      pause && `${routeLabel(name)}: ${why} ${seconds(pause.until - pause.at)}`,
      pause && String(pause.at),
    );
    const pace = paceOf(scope);
    narrateNews(key, `pace ${name}`, pace && `${routeLabel(name)}: learned ${describePace(pace)}`);
  }
}

/** Pauses are told as they are learned. Of other waits, each that lasts a second is told once. */
export function narrateWait(key: Key, { reason, delayMs, rateLimitInfo }: Hold): void {
  if (!debug.enabled || delayMs < 1000 || [PENDING, PAUSED, REFUSED].includes(reason)) return;
  const subject = `wait ${reason} ${rateLimitInfo?.policyName}`;
  const until = performance.now() + delayMs;
  if (Number(lastLines.get(key)?.get(subject)) > performance.now()) return;
  narrateNews(
    key,
    subject,
    `calls wait ${seconds(delayMs)}: ${reason}${rateLimitInfo ? ` ("${rateLimitInfo.policyName}")` : ''}`,
    String(until),
  );
}

/** A wait longer than this looks like a hang. */
const LONG_WAIT_MS = 60_000;
const warned = new WeakSet<Key>();

/** Tells of a key's first long wait, whether or not the log is on. */
export function warnOfWait(key: Key, { reason, delayMs }: Hold, waitedMs: number): void {
  if (waitedMs + delayMs <= LONG_WAIT_MS || warned.has(key)) return;
  warned.add(key);
  const wait = delayMs > LONG_WAIT_MS ? `will wait ${seconds(delayMs)}` : 'wait for over a minute';
  console.warn(
    `axios-quota: calls to ${key.name} ${wait} (${reason}). Set maxWaitMs to bound that, or onThrottling to hear of it instead.`,
  );
}

function describeBudget(budget: Budget, now: number): string {
  const { info, size, window, costs } = budget;
  const limit = `limit "${info.policyName}" is ${size} ${info.quotaUnit}`;
  if (isMute(budget)) return `${limit}, but is not enforced; ignoring it`;
  if (info.quotaUnit === CONCURRENT) return limit;
  const rate = refillOf(budget);
  if (rate) return `${limit}, refilled at about ${Number((rate * 1000).toPrecision(2))} a second`;
  const length = `${window.isProven || window.source === 'policy' ? '' : 'perhaps '}in ${seconds(window.ms)}`;
  return `${limit}, ${length}${now < costs.rivalsUntil ? '; it falls faster than we spend' : ''}`;
}

const describePace = ({ cap, rate }: Pace) =>
  cap ? `a cap of ${cap} calls at once` : `a rate of ${Number((rate * 1000).toPrecision(3))} calls a second`;
