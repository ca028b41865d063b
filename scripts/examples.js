// Runs every example against the built package. Each ends with an assertion of what it shows.
import { execFileSync } from 'node:child_process';
import { readdirSync } from 'node:fs';

for (const file of readdirSync('examples').filter((name) => name.endsWith('.ts'))) {
  console.log(`\n$ npx tsx examples/${file}`);
  execFileSync(process.execPath, ['--import', 'tsx', `examples/${file}`], {
    stdio: 'inherit',
    timeout: 120_000,
  });
}
