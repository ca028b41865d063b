// Tells a limit from chance. A limit refuses calls that were sent close together; locks and lockouts refuse scattered ones.

/** Whom a refusal speaks for: on a route its call, by number, and on a key its route, by name. */
export type Member = number | string;

/** A refused call, by its place among those sent that could have been witnesses. */
export type Witness = [sequence: number, member: Member];

/** It takes this many refusals to show a limit, and as many different members. */
export const WITNESSES = 3;
/** Each call that passes among the witnesses cancels this much of one. */
const CLEARED_PER_CALL = 1 / 3;
/** A refusal is forgotten once this many more calls have been sent. */
const MEMORY = 100;

/** Adds a witness, in the order of sending. */
export function addWitness(witnesses: Witness[], witness: Witness): Witness[] {
  const all = [...witnesses, witness].sort(([a], [b]) => a - b);
  return all.filter(([sequence]) => sequence > all.at(-1)![0] - MEMORY);
}

/** How strongly the latest witnesses show a limit, in refusals: 0 if they do not. Each stray before them counts against it. */
export function weigh(witnesses: Witness[], least = WITNESSES): number {
  const members = new Set<Member>();
  let best = 0;
  for (let strays = witnesses.length - 1; strays >= 0; strays--) {
    const [sequence, member] = witnesses[strays]!;
    const refused = witnesses.length - strays;
    const passed = Math.max(0, witnesses.at(-1)![0] - sequence + 1 - refused);
    if (members.add(member).size >= least && refused >= WITNESSES)
      best = Math.max(best, refused - passed * CLEARED_PER_CALL - strays / 2);
  }
  return best >= WITNESSES - 1 ? best : 0;
}
