import type { Server } from 'node:http';
import { warnMissingSeam } from '../lifecycle/log.js';

export interface Fastify {
  addHook(name: 'onListen', hook: (done: () => void) => void): void;
}

/** For `localhost` on a dual stack, Fastify opens a second server and keeps it to itself. */
export function watchExtraServers(fastify: Fastify, onServer: (server: Server) => void): void {
  fastify.addHook('onListen', (done) => {
    const key = Object.getOwnPropertySymbols(fastify).find(
      ({ description }) => description === 'fastify.serverBindings',
    );
    if (key) (Reflect.get(fastify, key) as Server[]).forEach(onServer);
    else warnMissingSeam('fastify.serverBindings');
    done();
  });
}
