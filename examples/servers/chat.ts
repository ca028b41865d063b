// A stand-in for OpenAI's chat endpoint, which streams its answers until the credit is gone.
import { listen } from './serve.js';

const TOKENS_AN_ANSWER = 700;

export function serveChat({ creditTokens }: { creditTokens: number }) {
  return listen((_, response) => {
    if (creditTokens < TOKENS_AN_ANSWER) {
      const error = {
        message: 'You exceeded your current quota.',
        type: 'insufficient_quota',
        code: 'insufficient_quota',
      };
      return response.writeHead(429, { 'content-type': 'application/json' }).end(JSON.stringify({ error }));
    }
    creditTokens -= TOKENS_AN_ANSWER;
    const chunks = [
      ...['It ', 'ends ', 'well.'].map((content) => ({ choices: [{ index: 0, delta: { content } }] })),
      {
        choices: [],
        usage: {
          prompt_tokens: 100,
          completion_tokens: TOKENS_AN_ANSWER - 100,
          total_tokens: TOKENS_AN_ANSWER,
        },
      },
    ];
    response.writeHead(200, { 'content-type': 'text/event-stream' });
    for (const chunk of chunks) response.write(`data: ${JSON.stringify(chunk)}\n\n`);
    response.end('data: [DONE]\n\n');
  });
}
