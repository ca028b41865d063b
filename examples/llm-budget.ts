// A monthly budget in dollars for streamed answers, through the real OpenAI SDK, kept in SQLite.
// The account runs out of credit halfway, and the rest of the batch fails at once instead of waiting.
import { createRateLimiter } from 'axios-quota';
import { SqliteStore } from 'axios-quota/sqlite';
import { DatabaseSync } from 'node:sqlite'; // or better-sqlite3, or libsql
import assert from 'node:assert/strict';
import OpenAI from 'openai';
import { serveChat } from './servers/chat.js';
import { drive } from './servers/drive.js';

const DOLLARS_A_TOKEN = 0.00001;
/** Reserved for each call, until its stream tells the true cost. */
const ESTIMATE = 0.002;

const server = await serveChat({ creditTokens: 7000 });
const db = new DatabaseSync(process.argv[2] ?? ':memory:'); // give it a file to keep the count between runs

const limiter = createRateLimiter({
  store: new SqliteStore(db),
  quotaLimits: { llm: { strategy: 'monthly', maxCount: 5, unit: 'dollars' } },
  estimateCost: () => ({ dollars: ESTIMATE }),
});
const openai = new OpenAI({
  baseURL: server.url,
  apiKey: 'example-key',
  fetch: limiter.createFetch({ quotaKey: 'llm' }),
  maxRetries: 0, // the limiter resends refusals itself
});

async function ask(content: string) {
  const stream = await openai.chat.completions.create({
    model: 'small',
    messages: [{ role: 'user', content }],
    stream: true,
    stream_options: { include_usage: true },
  });
  let answer = '';
  for await (const { choices, usage } of stream) {
    answer += choices[0]?.delta.content ?? '';
    if (usage) await limiter.adjustQuota('llm', { dollars: usage.total_tokens * DOLLARS_A_TOKEN - ESTIMATE });
  }
  return answer;
}

const [answers, failures]: [string[], unknown[]] = [[], []];
await drive(20, 4, (n) =>
  ask(`Summarise chapter ${n}`).then(
    (answer) => answers.push(answer),
    (error) => failures.push(error),
  ),
);

const { used, maxCount } = await limiter.getQuota('llm');
console.log(
  `${answers.length} answers for $${used.toFixed(3)} of $${maxCount}. ${failures.length} calls failed, the first with: ${failures[0]}`,
);

assert.deepEqual([answers.length, failures.length], [10, 10]);
if (!process.argv[2]) assert.equal(used.toFixed(6), (7000 * DOLLARS_A_TOKEN).toFixed(6));
db.close();
await server.close();
