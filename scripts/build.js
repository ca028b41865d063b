// Builds dist/esm with tsc and dist/cjs with esbuild, each with its own declarations.
// The two are separate so that each loads the copy of axios that its consumer loads.
import { execFileSync } from 'node:child_process';
import { cpSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { buildSync } from 'esbuild';

/** Dependencies that are ES modules only, which a consumer's Jest cannot `require`, with their licence files. */
const INLINED = {
  '@noble/hashes': 'LICENSE',
  'p-timeout': 'license',
  'quick-lru': 'license',
  tinyqueue: 'LICENSE',
};

const { dependencies, peerDependencies } = JSON.parse(readFileSync('package.json', 'utf8'));
const tsc = createRequire(import.meta.url).resolve('typescript/bin/tsc');

rmSync('dist', { recursive: true, force: true });
execFileSync(process.execPath, [tsc, '--noEmit', 'false'], { stdio: 'inherit' });

cpSync('dist/esm', 'dist/cjs', { recursive: true, filter: (path) => !path.endsWith('.js') });
buildSync({
  entryPoints: ['src/index.ts', 'src/stores/sqlite.ts', 'src/stores/redis.ts', 'src/stores/contract.ts'],
  outdir: 'dist/cjs',
  bundle: true,
  format: 'cjs',
  platform: 'node',
  target: 'node26',
  external: Object.keys({ ...dependencies, ...peerDependencies }).filter((name) => !(name in INLINED)),
});
writeFileSync('dist/cjs/package.json', '{ "type": "commonjs", "sideEffects": false }\n');
writeFileSync(
  'dist/cjs/THIRD-PARTY-LICENSES.txt',
  Object.entries(INLINED)
    .map(([name, file]) => `${name}\n\n${readFileSync(`node_modules/${name}/${file}`, 'utf8')}`)
    .join('\n\n'),
);
