// Counts what is sent in each scope. It holds no call: the other limits measure by it.
import { isAccepted } from '../../model/outcome.js';
import { placesOf, scopeNames, scopeOf, WHOLE_KEY, type Limit } from '../state.js';

export interface Traffic {
  /** The calls sent, and those of them that were refused or never arrived. */
  sent: number;
  unserved: number;
  /** When a call last left or ended, and the total time in which none wanted to go. */
  activeAt: number;
  idleMs: number;
  /** About how long an answer takes, and how long the last refusal did. */
  answerMs?: number;
  refusalMs?: number;
}

/** The weight of each answer in the moving average of their times. */
const WEIGHT = 1 / 32;

export const traffic: Limit = {
  hold: () => undefined,

  reserve(state, ticket, _, now) {
    for (const { name, scope, beside } of placesOf(state, ticket, now)) {
      if (!beside) scope.idleMs += Math.max(0, now - ticket.call.waitedMs - scope.activeAt);
      scope.activeAt = now;
      ticket[name === WHOLE_KEY ? 'sequenceOnKey' : 'sequence'] = ++scope.sent;
    }
  },

  settle(state, { call, sentAt }, outcome, _, now) {
    for (const name of scopeNames(call)) {
      const scope = scopeOf(state, name, now);
      const tookMs = now - sentAt;
      scope.activeAt = now;
      if (!outcome || outcome.refusal) scope.unserved++;
      if (outcome?.refusal) scope.refusalMs = tookMs;
      if (outcome && isAccepted(outcome))
        scope.answerMs = (scope.answerMs ?? tookMs) * (1 - WEIGHT) + tookMs * WEIGHT;
    }
  },
};
