// While a fleet is upgraded, workers of two releases share a record, and neither can read the other's hints.

/** Hints that have not changed for this long are taken to have no worker left. */
const ABANDONED_MS = 60_000;

/** Leaves another release's hints in a record while its workers use them, or each write would make them forget all. */
export class ForeignHints {
  #last?: { json: string; changedAt: number };

  /** Given those that the record has now, the ones to write back in place of ours. */
  toKeep(hints: object | undefined, now: number): object | undefined {
    if (!hints) return undefined;
    const json = JSON.stringify(hints);
    // The first that are seen may only be left over from before the upgrade.
    if (json !== this.#last?.json) this.#last = { json, changedAt: this.#last ? now : -Infinity };
    return now - this.#last.changedAt < ABANDONED_MS ? hints : undefined;
  }
}
