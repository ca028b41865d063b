// The slow matrix. It packs the package, installs it outside the checkout, and uses it as others will.
import { execFileSync } from 'node:child_process';
import { cpSync, mkdirSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { pathToFileURL } from 'node:url';

const root = resolve(import.meta.dirname, '..');
const work = mkdtempSync(join(tmpdir(), 'axios-quota-compat-'));
const app = join(work, 'app');

function run(cwd, command, ...args) {
  console.log(`\n$ ${[command, ...args].join(' ').replaceAll(work, '.')}`);
  execFileSync(command, args, { cwd, stdio: 'inherit' });
}
const npm = (cwd, ...args) => run(cwd, 'npm', ...args, '--loglevel=error');
const tool = (name, ...args) => run(app, process.execPath, join(app, 'node_modules/.bin', name), ...args);

/** Compiles the consumer against what is installed in a folder, and runs both of its forms. */
function useFrom(dir) {
  run(
    dir,
    process.execPath,
    join(app, 'node_modules/.bin/tsc'),
    '-p',
    'consumer',
    '--typeRoots',
    join(app, 'node_modules/@types'),
  );
  for (const file of ['use.mjs', 'use.cjs']) run(dir, process.execPath, `consumer/${file}`);
}

try {
  npm(root, 'pack', '--pack-destination', work);
  const tarball = join(work, readdirSync(work)[0]);
  cpSync(import.meta.dirname, app, { recursive: true, filter: (path) => !path.endsWith('node_modules') });
  cpSync(join(app, 'consumer/use.mts'), join(app, 'consumer/use.cts'));
  npm(app, 'ci');
  const tests = readdirSync(join(app, 'tests')).flatMap((name) =>
    name.endsWith('.test.js') ? `tests/${name}` : [],
  );

  for (const version of ['1.6.8', 'latest']) {
    npm(app, 'install', '--no-save', '--ignore-scripts', tarball, `axios@${version}`);
    run(app, process.execPath, '--test', '--test-reporter=spec', ...tests);
    useFrom(app);
    run(join(app, 'consumer'), process.execPath, join(app, 'node_modules/.bin/jest'));
  }
  tool('publint', 'run', '--strict', tarball);
  tool('attw', tarball);

  // From git, which has to build it. This takes what is committed.
  const fromGit = join(work, 'from-git');
  mkdirSync(fromGit);
  writeFileSync(join(fromGit, 'package.json'), '{}');
  npm(fromGit, 'install', 'axios', `git+${pathToFileURL(root)}`);
  cpSync(join(app, 'consumer'), join(fromGit, 'consumer'), { recursive: true });
  useFrom(fromGit);
} finally {
  rmSync(work, { recursive: true });
}
