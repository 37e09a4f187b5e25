import { types } from 'node:util';
import { isSseHandler, type HttpApp } from '../../nest/http-app.js';
import { isThenable } from '../../../../kit/src/objects.js';
import { impersonate, type AnyFunction, type Patches } from '../../../../kit/src/patches.js';
import { trackResult } from '../../tracking/track-result.js';
import { isTracked } from '../../tracking/marks.js';
import { wrapMethod } from '../../tracking/wrapper.js';
import type { Exchange } from './exchange.js';
import { settleWhenCancelled, wrapRequestHooks } from './fastify.js';
import type { Request, Requests } from './requests.js';

const ROUTE_METHODS =
  'get post put delete patch all options head search query propfind proppatch mkcol copy move lock unlock';

/** Fastify's request has Node's as `raw`. */
type AnyRequest = Request & { raw?: Request };

/**
 * A handler outlives a client that hung up, so the response alone does not tell when a request
 * is over. This wraps what is registered with the adapter: the whole pipeline of a route (guards,
 * pipes, interceptors and handler), a middleware or a hook. That costs far less than an interceptor.
 */
export function trackHandlers(
  app: HttpApp,
  requests: Requests,
  patches: Patches,
  onRoute: (path: string) => void,
): void {
  const { adapter } = app;
  const methodOf = app.watchRoutes(patches);
  const isFastify = adapter.getType() === 'fastify';
  const exchangeOf = (request: AnyRequest, response?: object): Exchange | null => {
    const raw = isFastify ? request.raw : undefined;
    if (response && raw?.httpVersionMajor === 2) settleWhenCancelled(raw, response);
    return requests.of(raw ?? request);
  };

  /** For what Nest registers. The framework handles its rejection. */
  function track(handler: AnyFunction, route?: string): AnyFunction {
    if (route) onRoute(route);
    const isSse = isSseHandler(methodOf(handler));
    const showsGuards = app.showsGuards(methodOf(handler));
    const isWork = isTracked(methodOf(handler));
    return impersonate(
      handler,
      function (this: unknown, request: AnyRequest, response: object, next: unknown): unknown {
        const exchange = exchangeOf(request, response);
        if (exchange && route) {
          exchange.isTracked = isWork;
          exchange.isSse = isSse;
          requests.enterRoute(exchange, route, showsGuards);
        }
        const result: unknown = handler.call(this, request, response, next);
        if (!exchange || isSse || !isThenable(result)) return result;
        if (route) requests.awaitPipeline(exchange, result, response);
        else exchange.awaitHandler(result, response);
        return result;
      },
    );
  }

  /** For the app's own functions, whose rejection may be unhandled and must stay so. */
  function trackOwn(
    handler: AnyFunction,
    requestIn: (args: never[]) => AnyRequest | undefined,
  ): AnyFunction {
    return wrapMethod(handler, (result, isNewPromise, _self, args) => {
      // Such a function may run on after the response, and the next must find the same exchange.
      requests.registerNewest();
      const request = requestIn(args as never[]);
      const exchange = request ? exchangeOf(request, args[1] as object) : null;
      return exchange && types.isPromise(result)
        ? trackResult(exchange.group, exchange, result, isNewPromise)
        : result;
    });
  }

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

  // Only async functions: a router or a mounted app is a function too, and must stay itself.
  const trackIfAsync = (given: unknown): unknown => {
    if (Array.isArray(given)) return given.map(trackIfAsync);
    if (!types.isAsyncFunction(given)) return given;
    const handler = given as AnyFunction;
    // An error handler has four parameters, and the error comes first.
    return trackOwn(handler, (args) => args[handler.length === 4 ? 1 : 0]);
  };
  patches.wrap(
    adapter,
    'use',
    (use) =>
      (...args) =>
        use(...args.map(trackIfAsync)),
  );
  if (isFastify) wrapRequestHooks(adapter.getInstance(), patches, trackIfAsync);

  app.wrapRouteMethods(
    patches,
    (request: AnyRequest, method, hasInterceptors) =>
      exchangeOf(request)?.afterGuards(method, hasInterceptors) ?? method,
  );

  app.onResult(patches, (reply) => requests.noteResult(reply));

  type Host = { getArgByIndex(index: number): AnyRequest };
  app.wrapFilters(patches, (filter) =>
    trackOwn(filter, ([, host]: Host[]) => host?.getArgByIndex(0)),
  );
}
