// What an answer says about rate limits, in its headers and in its body.
import type { AxiosResponse } from 'axios';
import { MAX_BODY_SIZE, parseBody } from '../headers/errors.js';
import { MAX_LIMITS } from '../headers/parse.js';
import { lowerCased, readReply } from '../headers/refusal.js';
import { readAmount } from '../headers/values.js';
import { fail } from '../model/checks.js';
import { limitInfo } from '../model/info.js';
import type { Outcome, Refusal } from '../model/outcome.js';
import { checkCost, type Cost } from '../quota/pricing.js';
import type { Call } from '../scheduling/call.js';
import type { Settings } from './settings.js';
import type { Answer } from './wire.js';

const SCOPES = ['call', 'route', 'key'];
const GRAPHQL_PATH = /graphql|\/gql/i;
const GRAPHQL_BODY = /"query": ?"(?:\s|\\[nrt]){0,100}(?:query|mutation|fragment|\{)/;

/** Never rejects: a failure in a user's hook goes to `onError`, and the built-in reading stands. */
export async function outcomeOf(
  call: Call,
  answer: Answer,
  tookMs: number,
  settings: Settings,
): Promise<Outcome> {
  const { response } = answer;
  const { status, headers } = response;
  const { isRateLimited, parseHeaders, actualCost, onRateLimitInfo, onQuotaLow } = settings;
  const body =
    status >= 400 || isGraphql(call) ? bodyToRead(status, await answer.peek(MAX_BODY_SIZE)) : undefined;
  if (isRateLimited ?? parseHeaders ?? actualCost ?? onRateLimitInfo ?? onQuotaLow) await answer.parse();

  const flagged = isRateLimited && (await attempt(settings, () => isRateLimited(response)));
  const own = parseHeaders && (await attempt(settings, () => parseOwn(response, parseHeaders)));
  const reply = { host: call.facts.url.host, status, headers, body };
  const { limits, vendor, refusal } = readReply(reply, { ...own, isRefusal: Boolean(flagged) });
  const outcome: Outcome = { status, limits, vendor, tookMs, jitter: Math.random() };
  if (!refusal) return outcome;

  // Other calls' errors show this refusal's body.
  await answer.parse();
  const fromHook: Refusal = typeof flagged === 'object' && flagged ? flagged : {};
  outcome.refusal = {
    retryAfterMs: readAmount(fromHook.retryAfterMs) ?? refusal.retryAfterMs,
    resend: typeof fromHook.resend === 'boolean' ? fromHook.resend : refusal.resend,
    final: Boolean(fromHook.final ?? refusal.final),
    scope: (await attempt(settings, () => scopeIn(fromHook))) ?? refusal.scope,
  };
  return outcome;
}

function isGraphql({ facts: { url, config } }: Call): boolean {
  const body: unknown = config.data;
  return (
    GRAPHQL_PATH.test(url.path) || (typeof body === 'string' && GRAPHQL_BODY.test(body.slice(0, 10_000)))
  );
}

/** A GraphQL answer that has nothing but data is not worth parsing. */
function bodyToRead(status: number, body: unknown): unknown {
  const isPlain = status < 400 && typeof body === 'string' && !/"(errors|extensions)"/.test(body);
  return isPlain ? undefined : parseBody(body);
}

function scopeIn({ scope }: Refusal): Refusal['scope'] {
  if (scope == null || SCOPES.includes(scope)) return scope;
  return fail('the scope that isRateLimited returns', `one of ${SCOPES.join(', ')}`, scope);
}

function parseOwn(response: AxiosResponse, parseHeaders: NonNullable<Settings['parseHeaders']>) {
  const own = parseHeaders(lowerCased(response.headers), {
    status: response.status,
    now: Date.now(),
    data: response.data as unknown,
  });
  // `Number(undefined)` is an easy thing for a hook to return, and must not get into the state.
  const limits = (own?.limits ?? []).slice(0, MAX_LIMITS).flatMap((limit) => {
    const sound = Object.entries(limit).filter(([name, value]) =>
      /Name|Unit|Key|bucket/.test(name) ? typeof value === 'string' : readAmount(value) === value,
    );
    const known = Object.fromEntries(sound) as Partial<typeof limit>;
    return known.remaining === undefined ? [] : limitInfo(known, known.remaining);
  });
  return { limits, retryAfterSeconds: readAmount(own?.retryAfterSeconds) };
}

/** What a hook says that a call costs. If it throws or returns nonsense, that goes to `onError`. */
export function costFrom({ onError }: Settings, name: string, hook: () => unknown): Cost | undefined {
  try {
    const cost = hook() ?? undefined;
    if (cost instanceof Promise) void cost.catch(onError);
    if (cost !== undefined) checkCost(cost, `the result of ${name}`);
    return cost as Cost | undefined;
  } catch (error) {
    onError(error);
    return undefined;
  }
}

async function attempt<T>(settings: Settings, hook: () => T): Promise<Awaited<T> | undefined> {
  try {
    return await hook();
  } catch (error) {
    settings.onError(error);
    return undefined;
  }
}
