// Gives a fair try to a call that seems to be at fault itself. A pool that is a little larger than a cap on
// calls in flight takes each free slot at once, so the same few calls would be refused while others pass.
import { pending, type Hold } from '../hold.js';
import { inFlightIn, scopeNames, WHOLE_KEY, type CallView, type KeyState, type Place } from '../state.js';
import { isUnexplained, LATER_WAIT_MS, type Refused } from './patience.js';

/** Head starts may hold the other calls for this share of the time. */
const HELD_SHARE = 0.05;

/** Whether a call has been refused again, with no limit to blame. */
export const isSuspect = (refused: Refused | undefined): refused is Refused =>
  isUnexplained(refused) && refused!.count > 1;

/** A call that keeps being refused waits a while for fewer calls in flight than at its refusal, and then gets a round trip's head start. */
export function trialHold(state: KeyState, call: CallView, now: number): Hold | undefined {
  const { refused, route } = call;
  const scope = state.scopes[route.name];
  if (!isSuspect(refused)) {
    const leftMs = (scope?.controller.trialAt ?? -Infinity) + (scope?.refusalMs ?? 0) - now;
    return leftMs > 0 ? pending(leftMs) : undefined;
  }
  const leftMs = refused.at + LATER_WAIT_MS + 2 * (state.scopes[WHOLE_KEY]?.answerMs ?? 0) - now;
  const isFull = (name: string, index: number) =>
    inFlightIn(state, name, route) >= Math.max(1, refused.beside[index]!);
  return leftMs > 0 && scopeNames(call).some(isFull) ? pending(leftMs) : undefined;
}

export const startsTrial = ({ scope, controller }: Place, { refused }: CallView, now: number) =>
  isSuspect(refused) && now - (controller.trialAt ?? -Infinity) > (scope.refusalMs ?? 0) / HELD_SHARE;
