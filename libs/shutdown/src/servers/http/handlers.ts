import type { Http2ServerRequest } from 'node:http2';
import { impersonate, type AnyFunction, type Patches } from '../../support/patches.js';
import { isThenable } from '../../engine/ledger.js';
import type { Gate } from './admission.js';
import { settleWhenCancelled } from './http2.js';
import type { Request, Requests } from './requests.js';

const ROUTE_METHODS =
  'get post put delete patch all options head search query propfind proppatch mkcol copy move lock unlock';
/** What `@Sse()` puts on a handler. Such a one need not return when its response has ended. */
const SSE_METADATA = '__sse__';

export interface RoutingAdapter {
  createMiddlewareFactory(method: unknown): AnyFunction | Promise<AnyFunction>;
}

/**
 * A handler outlives a client that hung up, so the response alone does not tell when a request
 * is over. This wraps what Nest registers with the adapter, which is the whole pipeline of a
 * route (guards, pipes, interceptors and handler) or one middleware, and costs far less than a
 * global interceptor.
 */
export function trackHandlers(
  adapter: RoutingAdapter,
  requests: Requests,
  patches: Patches,
  gate: Pick<Gate, 'noteRoute'>,
): void {
  const track = (handler: AnyFunction, route?: string): AnyFunction => {
    if (route) gate.noteRoute(route);
    const isEventStream = Reflect.hasMetadata(SSE_METADATA, handler);
    return impersonate(
      handler,
      function (
        this: unknown,
        request: Request & { raw?: Request },
        response: unknown,
        next: unknown,
      ): unknown {
        const exchange = requests.of(request.raw ?? request);
        if (exchange && route) exchange.route = route;
        if (request.raw?.httpVersionMajor === 2 && isThenable(response)) {
          settleWhenCancelled(
            request.raw as object as Http2ServerRequest,
            response as Promise<void>,
          );
        }
        const result: unknown = handler.call(this, request, response, next);
        if (exchange && !isEventStream && isThenable(result)) {
          exchange.hold();
          const letGo = (): void => exchange.letGo();
          result.then(letGo, letGo);
        }
        return result;
      },
    );
  };

  const router = adapter as unknown as Record<string, AnyFunction>;
  for (const method of ROUTE_METHODS.split(' ').filter((name) => name in router)) {
    patches.wrap(router, method, (register) => (...args: unknown[]): unknown => {
      const [path, handler] = args;
      const isRoute = args.length === 2 && typeof handler === 'function' && handler.length < 4;
      return isRoute
        ? register(path, track(handler as AnyFunction, String(path)))
        : register(...args);
    });
  }

  patches.wrap(adapter, 'createMiddlewareFactory', (createFactory) => (method) => {
    const tracking =
      (register: AnyFunction): AnyFunction =>
      (path: string, middleware: AnyFunction): unknown =>
        register(path, track(middleware));
    const factory = createFactory(method);
    return typeof factory === 'function' ? tracking(factory) : factory.then(tracking);
  });
}
