import type { IncomingMessage, ServerResponse } from 'node:http';
import type { HttpAdapter } from '../../nest/http-app.js';
import type { Patches } from '../../../../kit/src/patches.js';
import { prototypesOf } from '../../../../kit/src/objects.js';

interface Fastify {
  removeAllContentTypeParsers(): void;
  ready(): PromiseLike<unknown>;
  routing: Route;
}

interface FastifyReply {
  readonly raw: ServerResponse;
  getHeaders(): Record<string, string>;
  hijack(): void;
}

type Route = (request: IncomingMessage, response: ServerResponse) => void;

/**
 * Puts the app's CORS rules in front of `refuse`, so that a browser can read the 503. The rules
 * run in a second, empty instance of the framework: they may be functions that expect its request,
 * and none of the app's other middleware may run for a refused request.
 */
export function refuseWithCors(adapter: HttpAdapter, patches: Patches, refuse: Route): Route {
  const rules: unknown[] = [];
  let route: Promise<Route> | undefined;
  patches.wrap(adapter, 'enableCors', (enableCors) => (options) => {
    rules.push(options);
    return enableCors(options);
  });

  function answer(given: ServerResponse | FastifyReply): void {
    const response = 'raw' in given ? given.raw : given;
    if ('raw' in given) {
      for (const [name, value] of Object.entries(given.getHeaders()))
        response.setHeader(name, value);
      given.hijack();
    }
    const { method, headers } = response.req;
    // With `preflightContinue`, the app's own route would have answered.
    const isPreflight = method === 'OPTIONS' && 'access-control-request-method' in headers;
    if (isPreflight && response.hasHeader('access-control-allow-origin'))
      response.writeHead(204).end();
    else refuse(response.req, response);
  }

  async function build(): Promise<Route> {
    // Nest's own class, since the app's subclass may need arguments.
    const base = prototypesOf(adapter).findLast((one) => Object.hasOwn(one, 'enableCors'));
    const empty = new (base?.constructor as new () => HttpAdapter)();
    for (const options of rules) empty.enableCors(options);
    empty.setNotFoundHandler((_request: unknown, response: ServerResponse) => answer(response));
    // Express knows an error handler by its four parameters.
    const onError = (...args: unknown[]): void => answer(args[2] as ServerResponse);
    empty.setErrorHandler(Object.defineProperty(onError, 'length', { value: 4 }));

    const framework = empty.getInstance() as Fastify | (Route & { disable(name: string): Route });
    if (typeof framework === 'function') return framework.disable('x-powered-by');
    framework.removeAllContentTypeParsers();
    await framework.ready();
    return framework.routing;
  }

  return (request, response) => {
    if (rules.length === 0 || !request.headers.origin) return refuse(request, response);
    void (route ??= build().catch(() => refuse)).then((handle) => handle(request, response));
  };
}
