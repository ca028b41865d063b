/** A limit that the API enforces but does not announce. */
export interface DeclaredLimit {
  /** The most that may be sent in any `perMs` or, of `'concurrent-requests'`, be in flight. */
  max: number;
  /** The window, in milliseconds. Every unit but `'concurrent-requests'` needs one. */
  perMs?: number;
  /** What is counted. Other units than the default, `'requests'`, and `'concurrent-requests'` are read from each call's `quotaCost`. */
  unit?: string;
  /** Apply the limit to each state key, not to the whole limiter. */
  perKey?: boolean;
}
