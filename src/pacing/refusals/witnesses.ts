// A witness is a refusal taken as evidence of a limit. A limit refuses calls that were sent close together;
// locks and lockouts refuse scattered ones.
import { SMALL_BURST } from '../hold.js';

/** Whom a refusal speaks for: on a route its call, by number, and on a key its route, by name. */
export type Member = number | string;

/** A refused call, by its place among those sent that could have been witnesses. */
export type Witness = [position: number, member: Member];

/** It takes this many refusals to show a limit, and as many different members. */
export const WITNESSES = 3;
/** Each call that passes among the witnesses cancels this much of one. */
const CLEARED_PER_CALL = 1 / 3;
/** A refusal is forgotten once this many more calls have been sent. */
const MEMORY = 200;

/** Adds a witness, in the order of sending. */
export function addWitness(witnesses: Witness[], witness: Witness): Witness[] {
  const all = [...witnesses, witness].sort(([a], [b]) => a - b);
  return all.filter(([position]) => position > all.at(-1)![0] - MEMORY);
}

/** How strongly the latest witnesses show a limit, in refusals: 0 if they do not. */
export const weigh = (witnesses: Witness[], members = WITNESSES) => bestRun(witnesses, members).weight;

/** The scattered refusals from before a limit was shown. If they are many, they are kept as the rate of refusals by chance. */
export function straysOf(witnesses: Witness[]): Witness[] {
  const [start = 0] = witnesses[bestRun(witnesses, 1).strays] ?? [];
  // The calls of one burst reach the server in any order.
  const strays = witnesses.filter(([position]) => position < start - SMALL_BURST);
  return strays.length >= WITNESSES ? strays : [];
}

/** The routes of one tenant or model speak as one, so that its limit is not taken for the key's. */
const speakerOf = (member: Member) => (typeof member === 'string' ? member.replace(/^.* @/, '@') : member);

/** Finds where the latest refusals begin to be dense. Each stray before that counts against them. */
function bestRun(witnesses: Witness[], least: number): { weight: number; strays: number } {
  const members = new Set<Member>();
  let best = { weight: 0, strays: 0 };
  for (let strays = witnesses.length - 1; strays >= 0; strays--) {
    const [position, member] = witnesses[strays]!;
    const refused = witnesses.length - strays;
    const passed = Math.max(0, witnesses.at(-1)![0] - position + 1 - refused);
    const weight = refused - passed * CLEARED_PER_CALL - strays / 2;
    const isEnough =
      members.add(speakerOf(member)).size >= least && refused >= WITNESSES && weight >= WITNESSES - 1;
    if (isEnough && weight > best.weight) best = { weight, strays };
  }
  return best;
}
