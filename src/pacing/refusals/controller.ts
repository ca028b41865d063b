// What refusals do to a scope, which is the whole key or one route. docs/architecture.md has the state diagram.
import { isAccepted, type Outcome, type Verdict } from '../../model/outcome.js';
import {
  holdFor,
  longer,
  MAX_BACKOFF_MS,
  PAUSED,
  pending,
  REFUSED,
  SMALL_BURST,
  type Hold,
} from '../hold.js';
import {
  confirmMs,
  inFlightIn,
  inScope,
  isStated,
  placesOf,
  scopeNames,
  spentBy,
  type CallView,
  type KeyState,
  type Limit,
  type Place,
  type Rules,
  type Scope,
  type Ticket,
} from '../state.js';
import {
  COLLAPSE,
  gapOf,
  isRepeatedRun,
  measure,
  restarted,
  riseOf,
  withInFlight,
  type Lesson,
  type Meter,
  type Pace,
} from './meter.js';
import { backoff, BRIEF_MS, isOwnFault, isRecent, refusedAgain, type Blame } from './patience.js';
import { extendStreak, isOverdue, type Streak } from './streak.js';
import { startsTrial, trialHold } from './trial.js';
import { addWitness, straysOf, weigh, WITNESSES, type Member, type Witness } from './witnesses.js';

/** A wait for the server: its first refusal, its last, and its end. One probe at a time finds out whether it is over. */
interface Pause {
  since: number;
  at: number;
  until: number;
  probe?: { at: number; sequence: number; idleMs: number; isStated: boolean };
}

interface Shut extends Pause {
  name: 'shut';
  /** What set its end: our back-off, the Retry-After of a limit, or that of a server which is down. */
  source: 'back-off' | 'limit' | 'outage';
  /** When a new call last met it, and how many have met its present length. Absent if the server named the scope. */
  tested?: { at: number; count: number };
}

type Phase =
  /** A grace is a short hold on the whole scope after a single Retry-After. It ends early if a call sent after `sequence` is accepted. */
  | { name: 'open'; grace?: { until: number; sequence: number; isPartial: boolean } }
  | Shut
  | { name: 'paced'; pace: Pace; lastAt: number }
  | ({ name: 'given up' } & Pause);

export interface Controller {
  phase: Phase;
  witnesses: Witness[];
  /** The witness that last shut it, which is not enough by itself to do so again. */
  lastMember?: Member;
  meter: Meter;
  streak?: Streak;
  /** The place, among the calls sent, of the latest that was accepted. */
  accepted: number;
  /** When the probe was sent that ended the last pause. */
  reopenedAt?: number;
  /** How many calls have been sent that could be witnesses. */
  heard: number;
  /** The weight of the witnesses behind the present pace, and the longest pause that has been sat out. */
  proof: number;
  pauseMs: number;
  /** When a call was last refused, and when one last got through by trying again. */
  refusedAt?: number;
  mendedAt?: number;
  /** When a limit was last borne out, and when a call last turned out to be at fault itself. */
  shownAt?: number;
  badCallAt?: number;
  /** When a call that keeps being refused was last given a head start. */
  trialAt?: number;
}

/** A refusal, and the two scopes that it may be about. */
interface Incident {
  state: KeyState;
  ticket: Ticket;
  outcome: Outcome;
  refusal: Verdict;
  key: Place;
  route: Place;
  now: number;
}

/** The longest that one Retry-After holds other calls, and how long a route must have had no refusal for it to do so. */
const GRACE_MS = 3000;
const QUIET_MS = 600_000;
/** Calls sent this close after a refused one may have overtaken it, so their success does not end a grace. */
const OVERTAKERS = 20;
/** A pace with this much proof needs only one witness. */
const PROVEN = 3.5;
/** A pause that is in doubt binds a backlog once this many probes have met it too, or one if the witnesses are weighty. */
const CHECKS = 2;
const WEIGHTY = 4;
/** It takes more where the backlog would be rejected. */
const CHECKS_TO_REJECT = 5;
/** The shortest pause of a scope, where the server does not say. */
const MIN_PAUSE_MS = 500;
/** Once a pace has risen this many times, nothing is left of it. */
const FADED = 50;
/** A call that is late lets the next be early, by this many gaps at most. */
const CATCH_UP = 4;

export const pauseOf = ({ controller: { phase } }: Scope) =>
  phase.name === 'shut' || phase.name === 'given up' ? phase : undefined;

export const paceOf = ({ controller: { phase } }: Scope) => (phase.name === 'paced' ? phase.pace : undefined);

export const graceOf = ({ controller: { phase } }: Scope) =>
  phase.name === 'open' ? phase.grace : undefined;

/** Whether it is open, and its last call was not refused. */
export const isOpen = ({ controller: { phase, streak } }: Scope) => phase.name === 'open' && !streak;

/** Shuts a scope for a pause of which only the times are known. */
export function restorePause(scope: Scope, at: number, until: number): void {
  if (!pauseOf(scope)) scope.controller.phase = { name: 'shut', since: at, at, until, source: 'limit' };
}

export const controller: Limit = {
  hold(state, call, rules, now) {
    let hold = trialHold(state, call, now);
    for (const name of scopeNames(call)) {
      const scope = state.scopes[name];
      if (scope) hold = longer(hold, holdOf(scope, call, rules, now));
    }
    return hold;
  },

  reserve(state, ticket, rules, now) {
    const { call } = ticket;
    const [key, route] = placesOf(state, ticket, now);
    for (const { scope, sequence } of [key, route]) {
      const pause = pauseOf(scope);
      if (pause && !holdOf(scope, call, rules, now)) {
        // The last probe has not been refused in time, so it is taken as accepted.
        if (pause.probe && pause.name === 'shut') reopen(scope, true);
        else pause.probe = { at: now, sequence, idleMs: scope.idleMs, isStated: isStated(state, call) };
      }
      keepPace(scope, now);
    }
    if (mayTestify(key, route, call, now))
      ticket.heard = { key: ++key.controller.heard, route: ++route.controller.heard };
    if (startsTrial(route, call, now)) route.controller.trialAt = now;
  },

  settle(state, ticket, outcome, rules, now) {
    const [key, route] = placesOf(state, ticket, now);
    const refusal = outcome?.refusal;
    if (refusal) {
      const blame = refuse({ state, ticket, outcome, refusal, key, route, now }, rules);
      return refusedAgain(state, ticket, refusal, blame, now);
    }
    const accepted = outcome !== undefined && isAccepted(outcome);
    if (accepted) {
      learnAlone(state, ticket, route);
      // Either this call was wrongly suspected, or it passes long before the time that a refused one was given.
      if (ticket.call.refused?.own) key.controller.badCallAt = undefined;
      else if (endsStreak(route) && route.controller.streak!.dueAt - now > BRIEF_MS)
        key.controller.badCallAt = now;
    }
    for (const place of [key, route]) {
      if (accepted) accept(place, ticket.call, now);
      if (!isProbe(place)) continue;
      if (outcome?.status) reopen(place.scope, accepted);
      else pauseOf(place.scope)!.probe = undefined;
    }
    return undefined;
  },

  drainMs: (state, calls, _, now) =>
    Math.max(
      0,
      ...Object.entries(state.scopes).map(([name, scope]) => {
        const count = calls.reduce((sum, call) => sum + (inScope(name, call.route) ? call.count : 0), 0);
        const rate = scope.controller.meter.last?.rate ?? Infinity;
        return count && Math.max(0, (pauseOf(scope)?.until ?? 0) - now) + count / rate;
      }),
    ),
};

function holdOf(scope: Scope, call: CallView, rules: Rules, now: number): Hold | undefined {
  const { phase } = scope.controller;
  const holdUntil = (pause: Pause, reason: string, testAt: number) => {
    // One absurd header must not shut a scope for good.
    const recheckMs = Math.min(testAt, pause.until, pause.at + rules.maxPauseMs) - now;
    const delayMs = testAt - now <= GRACE_MS ? recheckMs : pause.until - now;
    return recheckMs > 0 ? holdFor(reason, delayMs, { recheckMs, stated: true }) : undefined;
  };
  const awaitProbe = (endAt: number) => (endAt > now ? pending(endAt - now) : undefined);

  switch (phase.name) {
    case 'open':
      // A backlog skips the grace: only more refusals can confirm a long Retry-After, so it finds out at once.
      if (!phase.grace || (phase.grace.isPartial && call.backlog > SMALL_BURST)) return undefined;
      return phase.grace.until > now ? holdFor(PAUSED, phase.grace.until - now) : undefined;
    case 'paced': {
      const delayMs = phase.lastAt + gapOf(phase.pace, now) - now;
      if (delayMs <= 0 || delayMs > call.patienceMs) return undefined;
      // The gap shrinks while the call waits.
      return holdFor('learned-rate', delayMs, { recheckMs: Math.min(delayMs, phase.pace.plateauMs / 10) });
    }
    case 'shut': {
      if (!phase.probe) return holdUntil(phase, PAUSED, testTime(scope.controller, phase, call, rules, now));
      const pace = lessonOf(scope)?.pace;
      return awaitProbe(phase.probe.at + Math.max(confirmMs(scope), pace ? gapOf(pace, now) : 0));
    }
    case 'given up':
      return phase.probe ? awaitProbe(phase.probe.at + MAX_BACKOFF_MS) : holdUntil(phase, REFUSED, Infinity);
  }
}

/**
 * When a call that was never refused may test a pause before its end. The backlog may only check one that is in
 * doubt, and at once: one that is unusually long, or that follows another with no limit shown in between.
 */
function testTime(
  controller: Controller,
  shut: Shut,
  { untriedMs }: CallView,
  rules: Rules,
  now: number,
): number {
  const { since, at, until, source, tested } = shut;
  if (!tested || untriedMs === undefined) return Infinity;
  const isShown = isRecent(controller.shownAt, now);
  const isUnusual =
    source !== 'back-off' && until - at > Math.max(GRACE_MS, isShown ? 2 * controller.pauseMs : 0);
  const isInDoubt = isUnusual || (!isShown && isRecent(controller.reopenedAt, now));
  const checks = weigh(controller.witnesses) >= WEIGHTY ? 1 : CHECKS;
  if (isInDoubt && tested.count < (until - at > rules.maxPauseMs ? CHECKS_TO_REJECT : checks)) return now;
  return now - untriedMs > tested.at ? tested.at + Math.max(GRACE_MS, 3 * (tested.at - since)) : Infinity;
}

const isProbe = ({ scope, sequence }: Place) => pauseOf(scope)?.probe?.sequence === sequence;

const endsStreak = ({ controller: { streak }, sequence }: Place) =>
  streak !== undefined && sequence > streak.sent;

const paced = (pace: Pace | undefined): Phase =>
  pace ? { name: 'paced', pace, lastAt: pace.learnedAt } : { name: 'open' };

function keepPace(scope: Scope, now: number): void {
  const { phase } = scope.controller;
  if (phase.name !== 'paced') return;
  const gap = gapOf(phase.pace, now);
  phase.lastAt = Math.min(now, Math.max(phase.lastAt + gap, now - CATCH_UP * gap));
  if (riseOf(phase.pace, now) >= FADED) forget(scope, now);
}

function forget(scope: Scope, now: number): void {
  scope.controller.phase = { name: 'open' };
  scope.controller.meter = restarted(scope, now);
  scope.controller.witnesses = [];
  scope.controller.proof = 0;
}

function accept(place: Place, { refused }: CallView, now: number): void {
  const { controller, scope, sequence } = place;
  if (refused) controller.mendedAt = now;
  // A refused call that later passes confirms the limit, which then counts as shown while its pace is kept.
  const isWitness = refused && (pauseOf(scope) ?? isRecent(controller.reopenedAt, now));
  if (isWitness || (paceOf(scope) && isRecent(controller.shownAt, now))) controller.shownAt = now;
  if (endsStreak(place)) controller.streak = undefined;
  if (sequence > (graceOf(scope)?.sequence ?? Infinity)) controller.phase = { name: 'open' };
  controller.accepted = Math.max(controller.accepted, sequence);
}

/** A caller with one call in flight never has three refused together. Its limit shows in two runs of the same length. */
function learnAlone(state: KeyState, { call, sentAt }: Ticket, { controller, scope }: Place): void {
  const { refused } = call;
  if (!refused?.alone || controller.accepted > refused.sent || pauseOf(scope)) return;
  const recovery = { ...refused, probeAt: sentAt };
  const { pace, meter } = measure(controller.meter, scope, recovery, isStated(state, call));
  if (isRepeatedRun(controller.meter, scope)) controller.phase = paced(pace);
  controller.meter = meter;
}

/** What the probe teaches, if it is accepted. An outage teaches nothing, nor does a check. */
function lessonOf(scope: Scope): Lesson | undefined {
  const { phase, meter } = scope.controller;
  if (phase.name !== 'shut' || phase.source === 'outage') return undefined;
  const { at, sequence, idleMs, isStated } = phase.probe!;
  if (at - phase.since < Math.min(GRACE_MS, phase.until - phase.since) / 2) return undefined;
  const recovery = { ...phase, told: phase.source === 'limit', probeAt: at };
  return measure(meter, { ...scope, sent: sequence, idleMs }, recovery, isStated);
}

/** Ends a pause whose probe was not refused. */
function reopen(scope: Scope, accepted: boolean): void {
  const { controller } = scope;
  const pause = pauseOf(scope)!;
  const { at } = pause.probe!;
  const lesson = lessonOf(scope);
  if (pause.name === 'given up' || pause.source === 'outage') {
    forget(scope, at);
  } else if (accepted && lesson) {
    // A pace that has been dropped, or has fallen far under one that was measured on a whole run, has lost its proof.
    const [before, after] = [controller.meter.last, lesson.meter.last];
    const hasFallen = before && (!after || after.rate < COLLAPSE * before.best);
    controller.phase = paced(lesson.pace);
    controller.meter = lesson.meter;
    controller.proof = (hasFallen ? 0 : controller.proof) + weigh(controller.witnesses);
    controller.pauseMs = Math.max(controller.pauseMs, at - pause.since);
    // Calls unlike the witnesses were refused too.
    if (pause.tested?.at !== pause.since) controller.shownAt = at;
  } else {
    controller.phase = { name: 'open' };
    controller.proof = 0;
  }
  controller.reopenedAt = at;
  controller.witnesses = straysOf(controller.witnesses);
}

/** Finds out what a refusal is about, and shuts the scope if it is about one. */
function refuse(incident: Incident, rules: Rules): Blame {
  const { state, ticket, outcome, refusal, key, route, now } = incident;
  const { call } = ticket;
  const both = [key, route];
  const named = refusal.scope && { key, route, call: undefined }[refusal.scope];
  const paused = both.find(({ scope }) => pauseOf(scope));
  const spent = refusal.scope ? [] : spentBy(state, ticket, outcome);
  const probed = both.filter(isProbe);
  for (const { scope } of probed) pauseOf(scope)!.probe = undefined;

  if (refusal.scope === 'call' || (refusal.final && !named)) return 'call';
  if (!named && !paused && !spent.length && isOwnFault(state, call, refusal, now)) {
    // It has only been sent beside other calls, so a cap on calls in flight may be the cause.
    if (call.refused?.own || !route.beside) key.controller.badCallAt = now;
    return 'call';
  }

  // An empty budget has its own time, and holds only its own routes.
  const struck = spent.length ? [route] : both;
  for (const { controller, scope } of struck)
    controller.streak = extendStreak(controller.streak, scope.sent, ticket, refusal, spent, now);
  if (givesUp(incident, named ?? paused ?? route, struck, rules)) return 'hopeless';
  if (spent.length && !paused) return 'budget';

  for (const { controller, name, beside } of both)
    controller.meter = withInFlight(
      controller.meter,
      Math.max(beside, inFlightIn(state, name, call.route) - 1),
    );
  const blamed = named ?? witness(incident) ?? paused;
  route.controller.refusedAt = now;
  if (!blamed) return 'unknown';
  for (const place of new Set([blamed, ...probed])) shut(place, incident, probed.includes(place));
  return 'scope';
}

/** Whether there has been nothing but refusals for too long. If they were of many calls, the scope is given up. */
function givesUp(incident: Incident, { controller }: Place, struck: Place[], rules: Rules): boolean {
  const { ticket, outcome, refusal, key, route, now } = incident;
  const { streak, phase } = controller;
  const isMany = Math.max(streak?.calls ?? 0, ticket.call.backlog) > SMALL_BURST;
  if (refusal.final || phase.name === 'given up' || (isMany && isOverdue(streak, rules, now))) {
    const since = streak?.since ?? now;
    const until = now + (refusal.retryAfterMs || backoff(now - since, outcome.jitter));
    controller.phase = { name: 'given up', since, at: now, until };
    return true;
  }
  if (!struck.some((place) => isOverdue(place.controller.streak, rules, now))) return false;
  // So few calls may all be at fault themselves. They fail, and the next ones find out.
  for (const place of [key, route]) place.controller.witnesses = [];
  controller.phase = { name: 'open' };
  key.controller.badCallAt = now;
  return true;
}

/** Takes a refusal as evidence against its key and its route, and gives the one that it shows to have a limit, if any. */
function witness(incident: Incident): Place | undefined {
  const { state, ticket, refusal, key, route, now } = incident;
  // It was sent before a pause that has since ended.
  if (ticket.sentAt < reopenedAt(key, route)) return undefined;
  // Once the key has had a pause, a route that turns out to have a limit of its own says nothing of the others.
  const wasKeyTried = key.controller.reopenedAt !== undefined && !pauseOf(key.scope);
  const isApart = wasKeyTried && (route.controller.meter.last ?? pauseOf(route.scope));

  if (!isApart && testify(key, route.name, incident)) {
    // The rates that these routes have just learned were really the key's limit.
    for (const [, name] of key.controller.witnesses) if (state.scopes[name]) forget(state.scopes[name], now);
    return key;
  }
  if (testify(route, route.sequence, incident)) {
    if (wasKeyTried) key.controller.witnesses = [];
    return route;
  }
  const isQuiet = now - (route.controller.refusedAt ?? -Infinity) > QUIET_MS;
  if (refusal.retryAfterMs && isQuiet && !pauseOf(route.scope)) {
    const until = now + Math.min(refusal.retryAfterMs, GRACE_MS);
    const grace = {
      until,
      sequence: route.sequence + OVERTAKERS,
      isPartial: refusal.retryAfterMs > GRACE_MS,
    };
    route.controller.phase = { name: 'open', grace };
  }
  return undefined;
}

const reopenedAt = (key: Place, route: Place) =>
  Math.max(key.controller.reopenedAt ?? -Infinity, route.controller.reopenedAt ?? -Infinity);

/** A refused call may be a witness again after a pause, unless many have passed it or others have been at fault. */
function mayTestify(key: Place, route: Place, { refused }: CallView, now: number): boolean {
  if (!refused) return true;
  const isPassed = route.controller.accepted >= refused.sent + OVERTAKERS;
  return refused.at <= reopenedAt(key, route) && !isPassed && !isRecent(key.controller.badCallAt, now);
}

/** Whether the scope is to be shut. Any refusal ends a pace, so that a limit has to show itself again. */
function testify(place: Place, member: Member, { ticket, key, now }: Incident): boolean {
  const { controller, scope } = place;
  const position = ticket.heard?.[place === key ? 'key' : 'route'];
  const isProven = paceOf(scope) && controller.proof >= PROVEN && !isRecent(key.controller.badCallAt, now);
  if (paceOf(scope)) controller.phase = { name: 'open' };
  if (position)
    controller.witnesses = addWitness(controller.witnesses, [Math.min(position, controller.heard), member]);
  if (pauseOf(scope)) return true;

  const { witnesses, meter, lastMember } = controller;
  const isEnough = isProven && witnesses.length === 1 && member !== lastMember;
  // A key whose limit has been measured needs its witnesses from only two routes.
  const members = place === key && meter.last ? WITNESSES - 1 : WITNESSES;
  if (!position || !(isEnough || weigh(witnesses, members))) return false;
  controller.lastMember = member;
  return true;
}

function shut({ controller }: Place, { ticket, outcome, refusal, now }: Incident, wasProbe: boolean): void {
  const { retryAfterMs = 0, scope: named } = refusal;
  const before = controller.phase.name === 'shut' ? controller.phase : undefined;
  const since = before?.since ?? now;
  // Under a slow rate, a probe that comes sooner than a call or two are due would only be refused.
  const leastMs = Math.max(MIN_PAUSE_MS, 2 / (controller.meter.last?.rate ?? Infinity));
  let until = now + (retryAfterMs || backoff(Math.max(now - since, leastMs), outcome.jitter));
  // Retry-After is rounded up, so one that ends within a second of the present pause says the same.
  if (before?.source === 'limit' && before.until > now && until > before.until && until < before.until + 1000)
    until = before.until;
  // The rest of a refused burst can only lengthen the pause that the server has asked for.
  const isStraggler = before && !wasProbe;
  if (isStraggler && !(retryAfterMs && until > before.until)) return;

  let tested = before ? before.tested : { at: now, count: 0 };
  if (tested && wasProbe && !ticket.call.refused) tested = { at: now, count: tested.count + 1 };
  if (tested && before && retryAfterMs > 2 * (before.until - before.at)) tested = { ...tested, count: 0 };
  const told = outcome.status! >= 500 ? 'outage' : 'limit';
  const source = retryAfterMs ? told : 'back-off';
  const pause = isStraggler ? before : { since, at: now };
  controller.phase = { ...pause, name: 'shut', until, source, tested: named ? undefined : tested };
}
