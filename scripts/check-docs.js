// Compiles the examples, and each TypeScript block in the docs, against the built package.
import { spawnSync } from 'node:child_process';
import { mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { basename } from 'node:path';

const OUT = 'examples/from-docs';

/** What a block may use without importing or making it, as a reader would have it already. */
const GIVEN = `
declare const axios: typeof import('axios').default;
declare const attachRateLimit: typeof import('axios-quota').attachRateLimit;
declare const api: import('axios').AxiosInstance;
declare const limiter: import('axios-quota').RateLimiter;
`;

mkdirSync(OUT, { recursive: true });
writeFileSync(`${OUT}/given.d.ts`, GIVEN);
const pages = [
  'README.md',
  ...readdirSync('docs').flatMap((name) => (name.endsWith('.md') ? `docs/${name}` : [])),
];
const blocks = pages.flatMap((page) =>
  [...readFileSync(page, 'utf8').matchAll(/^```ts\n(.*?)^```/gms)].map(([, code], index) => [
    `${basename(page, '.md')}-${index + 1}.ts`,
    code,
  ]),
);
for (const [name, code] of blocks) writeFileSync(`${OUT}/${name}`, `${code}\nexport {};\n`);

const { status } = spawnSync(process.execPath, ['node_modules/typescript/bin/tsc', '-p', 'examples'], {
  stdio: 'inherit',
});
rmSync(OUT, { recursive: true });
if (status === 0) console.log(`The examples and ${blocks.length} blocks in the docs compile.`);
process.exit(status);
