import type { Server } from 'node:http';
import { warnMissingSeam } from '../../support/log.js';

/** For `localhost` on a dual stack, Fastify opens a second server and keeps it to itself. */
export function extraServers(fastify: object): Server[] {
  const key = Object.getOwnPropertySymbols(fastify).find(
    ({ description }) => description === 'fastify.serverBindings',
  );
  if (!key) warnMissingSeam('fastify.serverBindings');
  return key ? (Reflect.get(fastify, key) as Server[]) : [];
}
