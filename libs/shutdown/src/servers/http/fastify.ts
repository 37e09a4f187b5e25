// All that this package knows of Fastify beyond its documented API.
import type { Server } from 'node:http';
import type { Http2ServerRequest } from 'node:http2';
import { warnMissing } from '../../support/log.js';
import { isThenable } from '../../support/objects.js';
import type { Patches } from '../../support/patches.js';

/** The hooks whose first argument is the request. */
const REQUEST_HOOK =
  /^(on(Request|Response|Send|Error|Timeout|RequestAbort)|pre(Parsing|Validation|Handler|Serialization))$/;

/** For `localhost` on a dual stack, Fastify opens a second server and keeps it to itself. */
export function extraServers(fastify: object): Server[] {
  const key = Object.getOwnPropertySymbols(fastify).find(
    ({ description }) => description === 'fastify.serverBindings',
  );
  if (!key) warnMissing('fastify.serverBindings');
  return key ? (Reflect.get(fastify, key) as Server[]) : [];
}

export function forcesClose(framework: object): boolean {
  const { initialConfig } = framework as { initialConfig?: { forceCloseConnections?: unknown } };
  return initialConfig?.forceCloseConnections === true;
}

/** A plugin's instance inherits `addHook` from the root's, and calls it with its own `this`. */
export function wrapRequestHooks(
  fastify: object,
  patches: Patches,
  wrap: (hook: unknown) => unknown,
): void {
  const { addHook } = fastify as { addHook: (name: string, hook: unknown) => unknown };
  patches.set(fastify, 'addHook', function (this: object, name: string, hook: unknown): unknown {
    return addHook.call(this, name, REQUEST_HOOK.test(name) ? wrap(hook) : hook);
  });
}

/**
 * Nest's handlers resolve to Fastify's reply, a thenable that waits for the response to end. It
 * never learns that an HTTP/2 stream was cancelled, so the handler would seem to run for good.
 */
export function settleWhenCancelled(request: object, reply: unknown): void {
  if (!isThenable(reply) || Object.hasOwn(reply, 'then')) return;
  const { stream } = request as Http2ServerRequest;
  const then = reply.then.bind(reply) as (done: () => void, failed: unknown) => void;
  Reflect.set(reply, 'then', (done: () => void, failed: unknown) =>
    stream.destroyed ? done() : then(done, failed),
  );
}
