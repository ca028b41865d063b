/** `describe`, for tests that need a program. Without it they are skipped and say so, which under CI is a failure. */
export function describeWith(program, present, name, body) {
  if (present) return describe(name, body);
  const message = `${program} is not on the PATH, so the tests of "${name}" were skipped`;
  if (process.env.CI === 'true') return test(name, () => Promise.reject(new Error(message)));
  process.stderr.write(`\n${message}\n`);
  return describe.skip(name, body);
}
