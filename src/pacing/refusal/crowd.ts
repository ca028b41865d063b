// Tells a cap on calls in flight from a rate: the refusals of a cap all come at about the same number in flight.
import type { Scope } from '../state.js';

/** A cap is tried one higher after this many calls, and after twice as many each time that it is confirmed. */
const [FIRST_PLATEAU, MAX_PLATEAU] = [8, 256];
/** Where each try costs a Retry-After, they are this much rarer. */
const COSTLY = 16;
const MAX_BLUR = 0.6;

/** The cap that a scope's refusals point to, if two pauses or more agree on one. */
export function learnedCap({ crowd, sent }: Scope): number | undefined {
  if (!crowd || crowd.times < 2 || crowd.fewest < Math.max(2, crowd.most * (1 - crowd.blur) - 2))
    return undefined;
  const plateau = Math.min(MAX_PLATEAU, FIRST_PLATEAU * 2 ** crowd.times) * (crowd.told ? COSTLY : 1);
  return crowd.fewest + Math.floor(((sent - crowd.sent) / plateau) ** 3);
}

/** Takes in the refusal of a call that had `beside` others in flight. `told`: it came with Retry-After. */
export function noteCrowd(scope: Scope, beside: number, sentAt: number, told: boolean, now: number): void {
  const isFirst = !scope.pause && sentAt >= (scope.crowd?.at ?? -Infinity);
  const crowd = (scope.crowd ??= { fewest: beside, most: beside, blur: 0, times: 0, sent: 0, at: now });
  Object.assign(crowd, { fewest: Math.min(crowd.fewest, beside), sent: scope.sent, at: now, told });
  if (!isFirst) return;
  crowd.times++;
  crowd.most = Math.max(crowd.most, beside);
  // Calls that are on the network are in flight for us, and not for the server. A refusal's time is all network.
  crowd.blur = Math.min(MAX_BLUR, (1.5 * (now - sentAt)) / (scope.answerMs ?? Infinity));
}
