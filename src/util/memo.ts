const CAPACITY = 1000;

/** Caches a pure function of a string. Outsiders choose the strings, so a full cache starts over. */
export function memo<T>(compute: (text: string) => T): (text: string) => T {
  const cache = new Map<string, T>();
  return (text) => {
    let value = cache.get(text);
    if (value === undefined && !cache.has(text)) {
      if (cache.size >= CAPACITY) cache.clear();
      cache.set(text, (value = compute(text)));
    }
    return value as T;
  };
}
