// The simulations wait for hours, of which the limiter would warn.
const { warn } = console;
console.warn = (...parts) => void (/^axios-quota: calls to/.test(String(parts[0])) || warn(...parts));
