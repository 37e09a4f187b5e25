// All that this package knows of Fastify beyond its documented API.
// Tested with 4.18 to 5.
import type { Server } from 'node:http';
import type { Http2ServerRequest } from 'node:http2';
import { warnMissing } from '../../../../kit/src/log.js';
import { atSymbol, isThenable } from '../../../../kit/src/objects.js';
import type { AnyFunction, Patches } from '../../../../kit/src/patches.js';

/** The hooks whose first argument is the request. */
const REQUEST_HOOK =
  /^(on(Request|Response|Send|Error|Timeout|RequestAbort)|pre(Parsing|Validation|Handler|Serialization))$/;

/** For `localhost` on a dual stack, Fastify opens a second server and keeps it to itself. */
export function extraServers(fastify: object): Server[] {
  const servers = atSymbol<Server[]>(fastify, 'fastify.serverBindings');
  if (!servers) warnMissing('fastify.serverBindings');
  return servers ?? [];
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
  patches.replace(
    fastify,
    'addHook',
    function (this: object, name: string, hook: unknown): unknown {
      return addHook.call(this, name, REQUEST_HOOK.test(name) ? wrap(hook) : hook);
    },
  );
}

/** As that of `@fastify/websocket` does. Its clients may have work running, so it waits for Nest's dispose. */
const closesSockets = (hook: unknown): boolean => String(hook).includes('websocketServer');

/** The hooks that Fastify runs as it closes. */
export class CloseHooks {
  hasOnClose = false;
  private readonly preClose: (() => Promise<unknown>)[] = [];

  /** `onFirst` is called when the first `preClose` hook is added. */
  constructor(fastify: object, patches: Patches, onFirst: () => void) {
    const { addHook } = fastify as { addHook: AnyFunction };
    const take = (scope: object, hook: AnyFunction): AnyFunction => {
      let result: Promise<unknown> | undefined;
      const run = (): Promise<unknown> =>
        (result ??= new Promise((resolve, reject) => {
          if (hook.length === 0) resolve(hook.call(scope));
          else hook.call(scope, (error?: Error) => (error ? reject(error) : resolve(undefined)));
        }));
      if (this.preClose.push(run) === 1) onFirst();
      // If the shutdown has run it, it has also had its time and had its error reported.
      return async () => void (result ?? (await run()));
    };
    const change = (scope: object, name: string, hook: unknown): unknown => {
      this.hasOnClose ||= name === 'onClose';
      const isTaken = name === 'preClose' && typeof hook === 'function' && !closesSockets(hook);
      return isTaken ? take(scope, hook as AnyFunction) : hook;
    };
    patches.replace(
      fastify,
      'addHook',
      function (this: object, name: string, hook: unknown): unknown {
        return addHook.call(this, name, change(this, name, hook)) as unknown;
      },
    );
  }

  async runPreClose(): Promise<void> {
    for (const run of this.preClose) await run();
  }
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
