import type { Config } from 'jest';

const config: Config = {
  roots: ['<rootDir>/__tests__'],
  testMatch: ['**/*.test.ts'],
  setupFiles: ['<rootDir>/__tests__/support/quiet.ts'],
  testTimeout: 60_000,
  maxConcurrency: 20,
  maxWorkers: '100%',
  // Looking a global up is slow in Jest's sandbox, which the simulations feel.
  sandboxInjectedGlobals: [
    'Array',
    'Boolean',
    'JSON',
    'Math',
    'Number',
    'Object',
    'Promise',
    'String',
    'Symbol',
  ],
  transform: {
    '\\.[jt]s$': [
      'ts-jest',
      {
        tsconfig: {
          module: 'commonjs',
          moduleResolution: 'bundler',
          allowJs: true,
          rootDir: '.',
          target: 'ES2025',
          isolatedModules: true,
        },
      },
    ],
  },
  // These ship as ES modules only.
  transformIgnorePatterns: [
    '/node_modules/(?!@noble|fast-check|pure-rand|p-timeout|quick-lru|tinyqueue)',
    '/dist/',
  ],
  moduleNameMapper: { '^(\\.{1,2}/.*)\\.js$': '$1' },
};

export default config;
