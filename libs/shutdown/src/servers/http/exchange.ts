import type { IncomingMessage, ServerResponse } from 'node:http';
import type { WorkKind } from '../../engine/waiting-rules.js';
import type { InFlightEntry, Unit, WorkGroup } from '../../engine/work.js';
import type { AnyFunction } from '../../../../kit/src/patches.js';

/**
 * One request. It is in flight until its response is flushed and its handlers have returned. Once
 * the response has closed it keeps neither, so that a handler which can never end is garbage.
 */
export class Exchange implements Unit {
  readonly hasParts = true;
  isEventStream = false;
  /** Whether its route has `@Tracked()`, so that even a GET event stream is awaited to its end. */
  isTracked = false;
  /** Whether its route has `@Sse()`. In some versions of Nest, its promises outlast its response. */
  isSse = false;
  /** Missing once it has closed, and for a request that bypassed the server, as Fastify's `inject()` does. */
  response: ServerResponse | undefined = undefined;
  private route: string | undefined = undefined;
  private stage: 'middleware' | 'guards' | 'interceptors' | 'method' = 'middleware';
  private ofResponse: InFlightEntry | undefined = undefined;
  /** Keeps the request in flight while its route runs. Before routing, it covers middleware that goes on after the client has disconnected. */
  private ofPipeline: InFlightEntry | undefined = undefined;

  constructor(
    readonly group: WorkGroup,
    private readonly method: string | undefined,
  ) {}

  /** The route's pattern and never the URL, which may hold secrets. */
  get name(): string {
    return `${this.method} ${this.route ?? '(no route yet)'}`;
  }

  get kind(): WorkKind | undefined {
    return this.isEventStream ? 'event stream' : undefined;
  }

  awaitResponse(): void {
    this.ofResponse = this.group.begin(this, 'work');
  }

  setEventStream(isEventStream: boolean): void {
    this.isEventStream = isEventStream;
    this.group.noteChange();
  }

  /** Keeps the request in flight until a handler's promise settles. */
  awaitHandler(promise: PromiseLike<unknown>, response?: { statusCode?: number }): InFlightEntry {
    const entry = this.group.begin(this);
    entry.subject = promise;
    // Nest turns a handler's error into an answer, so the status is all that shows of it.
    const end = (): void =>
      entry.end(entry.group.isPastDeadline && Number(response?.statusCode) >= 500);
    promise.then(end, end);
    return entry;
  }

  enterRoute(route: string, showsGuards: boolean): void {
    this.route = route;
    this.stage = showsGuards ? 'guards' : 'method';
    // Another route may have passed the request on, and still be running.
    if (this.ofPipeline?.kind === 'open-ended') this.ofPipeline.end();
    this.ofPipeline = undefined;
  }

  awaitPipeline(promise: PromiseLike<unknown>, reply: object | undefined): void {
    this.ofPipeline = this.awaitHandler(promise, reply);
  }

  /** Behind an interceptor, the method may outlast the pipeline, as after a timeout. */
  afterGuards(method: () => Promise<unknown>, hasInterceptors: boolean): () => Promise<unknown> {
    this.stage = hasInterceptors ? 'interceptors' : 'method';
    if (!hasInterceptors && this.ofPipeline?.isRunning !== false) return method;
    return () => {
      this.stage = 'method';
      const running = method();
      if (!this.isSse) this.awaitHandler(running);
      return running;
    };
  }

  onResponseClose(): void {
    const { response, stage } = this;
    if (!response) return;
    this.response = undefined;
    if (stage !== 'method') this.closeEarly(response);
    this.ofResponse?.end(this.group.isPastDeadline && response.statusCode >= 500);
  }

  /** The response has closed before the route's own method began. */
  private closeEarly(response: ServerResponse): void {
    const { stage } = this;
    const { req: request } = response;
    if (stage === 'middleware') {
      if (!response.headersSent && request.complete) this.awaitMiddleware(request, response);
    } else if (!request.complete || (stage === 'guards' && response.writableEnded)) {
      // An upload broke off, or a guard has answered by itself. Neither may ever settle.
      this.ofPipeline?.end();
    }
  }

  /** Middleware with a callback shows no end but a route or an answer, and may reach neither once its client has left. */
  private awaitMiddleware(request: IncomingMessage, response: ServerResponse): void {
    const entry = this.group.begin(this, 'open-ended');
    this.ofPipeline = entry;
    entry.subject = request;
    const end = response.end.bind(response) as AnyFunction;
    response.end = (...args: unknown[]) => {
      entry.end();
      return end(...args) as ServerResponse;
    };
  }
}
