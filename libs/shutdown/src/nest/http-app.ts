import type { Server } from 'node:http';
import { warnMissing } from '../../../kit/src/log.js';
import type { AnyFunction, Patches } from '../../../kit/src/patches.js';
import type { NestApp } from './apps.js';

/** The part of Nest's public `AbstractHttpAdapter` that is in use. */
export interface HttpAdapter {
  getType(): string;
  getInstance(): object;
  getHttpServer(): Server;
  initHttpServer(options: unknown): void;
  listen(...args: unknown[]): unknown;
  use(...args: unknown[]): unknown;
  createMiddlewareFactory(method: unknown): AnyFunction | Promise<AnyFunction>;
  enableCors(options?: unknown): unknown;
  setNotFoundHandler(handler: AnyFunction): unknown;
  setErrorHandler(handler: AnyFunction): unknown;
}

/** Builds the list of exception filters of a route or middleware. */
interface FilterFactory {
  createConcreteContext(metadata: unknown, ...rest: unknown[]): { func: AnyFunction }[];
}

interface RouterExplorer {
  copyMetadataToCallback?: unknown;
  readonly executionContextCreator?: {
    readonly interceptorsConsumer?: {
      /** Is called once the guards have passed. `method` runs the pipes and the route's own method. */
      intercept(
        interceptors: unknown[],
        args: [request: never],
        instance: unknown,
        callback: unknown,
        method: () => Promise<unknown>,
        type: unknown,
      ): unknown;
    };
    readonly responseController?: {
      apply(result: unknown, response: object, status?: number): unknown;
    };
  };
  applyCallbackToRouter(
    router: unknown,
    route: { targetCallback: AnyFunction },
    ...rest: unknown[]
  ): void;
}

interface Internals extends NestApp {
  readonly httpAdapter?: HttpAdapter;
  readonly config: { getGlobalPrefix(): string };
  readonly routesResolver?: {
    routerExceptionsFilter?: FilterFactory;
    routerExplorer?: RouterExplorer;
  };
  readonly middlewareModule?: { routerExceptionFilter?: FilterFactory };
  registerRouter(): Promise<void>;
}

export interface HttpApp {
  readonly adapter: HttpAdapter;
  readonly options: NestApp['appOptions'];
  globalPrefix(): string;
  isHybrid(): boolean;
  /** Returns a function that gives a handler's controller method, or something with its metadata, while it is registered. */
  watchRoutes(patches: Patches): (handler: AnyFunction) => AnyFunction;
  /** Calls back as each request passes its guards, with what runs the route's own method, and takes what to run in its place. */
  wrapRouteMethods(
    patches: Patches,
    wrap: (
      request: never,
      method: () => Promise<unknown>,
      hasInterceptors: boolean,
    ) => () => Promise<unknown>,
  ): void;
  /** Whether that callback comes for this route. It does not for one that the app gave to the adapter itself. */
  showsGuards(method: AnyFunction): boolean;
  /** Calls back when Nest has a route's result and is about to send it. It does not for every route, or in every version. */
  onResult(patches: Patches, callback: (response: object) => void): void;
  /** Replaces each exception filter's function. Nest calls one, and does not wait for it. */
  wrapFilters(patches: Patches, wrap: (filter: AnyFunction) => AnyFunction): void;
}

const consumerOf = ({ routesResolver }: Internals) =>
  routesResolver?.routerExplorer?.executionContextCreator?.interceptorsConsumer;

export function asHttpApp(given: NestApp): HttpApp | undefined {
  const app = given as Internals;
  if (!app.httpAdapter) return undefined;
  /** What builds the routes exists only by then. */
  const beforeRoutes = (patches: Patches, prepare: () => void): unknown =>
    patches.wrap(app, 'registerRouter', (registerRouter) => () => {
      prepare();
      return registerRouter();
    });
  return {
    adapter: app.httpAdapter,
    options: app.appOptions,
    globalPrefix: () => app.config.getGlobalPrefix(),
    isHybrid: () => Boolean(app.getMicroservices?.().length),
    watchRoutes(patches) {
      let current: AnyFunction | undefined;
      beforeRoutes(patches, () => {
        const explorer = app.routesResolver?.routerExplorer;
        // Only the first releases of Nest 10 do not copy the method's metadata to the handler.
        if (explorer && !explorer.copyMetadataToCallback) {
          patches.wrap(explorer, 'applyCallbackToRouter', (apply) => (router, route, ...rest) => {
            current = route.targetCallback;
            apply(router, route, ...rest);
            current = undefined;
          });
        }
      });
      return (handler) => current ?? handler;
    },
    showsGuards: (method) => Reflect.hasMetadata('path', method) && consumerOf(app) !== undefined,
    wrapRouteMethods(patches, wrap) {
      beforeRoutes(patches, () => {
        const consumer = consumerOf(app);
        if (!consumer) warnMissing('RouterExecutionContext.interceptorsConsumer');
        else
          patches.wrap(
            consumer,
            'intercept',
            (intercept) => (interceptors, args, instance, callback, method, type) =>
              intercept(
                interceptors,
                args,
                instance,
                callback,
                wrap(args[0], method, interceptors.length > 0),
                type,
              ),
          );
      });
    },
    onResult(patches, callback) {
      beforeRoutes(patches, () => {
        const sender =
          app.routesResolver?.routerExplorer?.executionContextCreator?.responseController;
        if (sender?.apply)
          patches.wrap(sender, 'apply', (apply) => (result, response, status) => {
            callback(response);
            return apply(result, response, status);
          });
      });
    },
    wrapFilters(patches, wrap) {
      beforeRoutes(patches, () => {
        for (const factory of [
          app.routesResolver?.routerExceptionsFilter,
          app.middlewareModule?.routerExceptionFilter,
        ]) {
          if (!factory) {
            warnMissing('NestApplication.RouterExceptionFilters');
            continue;
          }
          patches.wrap(
            factory,
            'createConcreteContext',
            (create) =>
              (...args) =>
                create(...args).map((filter) => ({ ...filter, func: wrap(filter.func) })),
          );
        }
      });
    },
  };
}

export function isSseHandler(handler: AnyFunction): boolean {
  return Reflect.hasMetadata('__sse__', handler);
}
