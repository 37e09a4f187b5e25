// How the conformance specs reach a library from outside, where several share the way.
import { call } from '../support/http';
import { redis, stores } from '../support/stores';
import type { ResourceSubject } from './resource';
import { PAYLOAD, type SourceDriver } from './roles';

/** For a sender that hears an answer. Whatever is not the work's result counts as a refusal. */
export function answered(answer: Promise<unknown>): () => Promise<'acknowledged' | 'refused'> {
  const outcome = answer.then(
    (result) => (result === 'done' ? 'acknowledged' : 'refused'),
    () => 'refused' as const,
  );
  return () => outcome;
}

/** A refusal must have come before the spec goes on, or the request might arrive after the exit. */
export async function unlessFirst(id: string, outcome: ReturnType<typeof answered>) {
  if (id !== 'first') await outcome();
  return outcome;
}

export const post: SourceDriver['send'] = (app, id) =>
  unlessFirst(
    id,
    answered(
      call(`${app.url}/work/${id}?card=${encodeURIComponent(PAYLOAD)}`, { json: { PAYLOAD } }).then(
        ({ body }) => body,
      ),
    ),
  );

export const fromARoute = { setUp: async () => ({ config: { adapter: 'express' }, send: post }) };

/** A store of the app's own, as a subject. Its fixture has the name of its built-in. */
export const store = (
  builtIn: string,
  server: Pick<ResourceSubject, 'setUp' | 'goodbye'>,
  ownCall: ResourceSubject['ownCall'],
  more: Pick<ResourceSubject, 'inPlan' | 'unrefs'> = {},
) => ({ builtIn, fixture: builtIn, inPlan: `${builtIn} `, ownCall, ...server, ...more });

export const inPostgres: Pick<ResourceSubject, 'setUp' | 'goodbye'> = {
  goodbye: /^X\0\0\0.$/s,
  async setUp({ through }) {
    const { env, sql } = await stores();
    await sql('CREATE TABLE rows (value text PRIMARY KEY)');
    return {
      env: { DATABASE_URL: await through(env.DATABASE_URL) },
      stored: async () => (await sql('SELECT value FROM rows')).map(({ value }) => value),
    };
  },
};

/** Each row is a key that holds `row:<id>`. */
export const inRedis: Pick<ResourceSubject, 'setUp' | 'goodbye'> = {
  goodbye: /quit\r\n$/i,
  setUp: async ({ through, prefix }) => ({
    env: { REDIS_URL: await through(process.env.REDIS_URL) },
    stored: async () =>
      (await redis().keys(`${prefix}*row:*`)).map((key) => /row:(\w+)/.exec(key)[1]),
  }),
};
