import QuickLRU from 'quick-lru';

/** Caches a pure function of a string. Outsiders choose the strings, so only the recent ones are kept. */
export function memo<T>(compute: (text: string) => T): (text: string) => T {
  const cache = new QuickLRU<string, { value: T }>({ maxSize: 500 });
  return (text) => {
    let found = cache.get(text);
    if (!found) cache.set(text, (found = { value: compute(text) }));
    return found.value;
  };
}
