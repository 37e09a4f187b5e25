import type { ServerResponse } from 'node:http';
import type { ShutdownReport } from '../../../../kit/src/contract/report.js';
import type { HttpAdapter } from '../../nest/http-app.js';
import type { Core } from '../server.js';
import { log } from '../../../../kit/src/log.js';
import { refuseWithCors } from './cors.js';
import type { EventStreams } from './event-streams.js';
import type { Request, Requests } from './requests.js';
import {
  discourageReuse,
  dropRequest,
  isBehindClose,
  sendReady,
  sendUnavailable,
} from './responses.js';

const SHUTTING_DOWN = 'The server is shutting down';

/** Sees each request before the framework does, and serves, answers or refuses it. */
export class Admission {
  readonly traffic: NonNullable<ShutdownReport['http']> = { refused: 0, lastRequestAfterMs: null };
  private readonly special = new Map<string, 'readiness' | 'exempt'>();
  private isClosed = false;
  private hasHungUp = false;
  private refuse = (request: Request, response: ServerResponse): void => {
    this.traffic.refused++;
    sendUnavailable(request, response, SHUTTING_DOWN);
  };

  constructor(
    private readonly core: Core,
    private readonly requests: Requests,
    private readonly streams: EventStreams,
  ) {}

  copyCors(adapter: HttpAdapter): void {
    this.refuse = refuseWithCors(adapter, this.core.patches, this.refuse);
  }

  /** An exempt path is known with and without the global prefix. */
  learnPaths(globalPrefix: string): void {
    const { readinessPath, exemptPaths } = this.core.settings;
    const prefix = globalPrefix.replace(/^\/*/, '/').replace(/\/$/, '');
    for (const path of exemptPaths) this.special.set(path, 'exempt').set(prefix + path, 'exempt');
    if (readinessPath) this.special.set(readinessPath, 'readiness');
  }

  noteRoute(path: string): void {
    if (path !== this.core.settings.readinessPath) return;
    log.warn(
      `readinessPath hides the app's own route ${path}, which will never run. ` +
        'Remove one of them; your route can check ShutdownService.isShuttingDown.',
    );
  }

  /** Returns whether the framework should handle the request. */
  admit(request: Request, response: ServerResponse): boolean {
    const { state } = this.core;
    const isStopping = state.shutdown !== 'not started';
    if (isStopping && (this.hasHungUp || isBehindClose(request, response))) {
      // Its answer could no longer be sent, so its handler must not run.
      this.core.summary.listUnfinished(
        `a ${request.method} request that came too late to be handled`,
      );
      if (this.hasHungUp) dropRequest(request);
      return false;
    }
    if (isStopping) discourageReuse(request, response);

    const kind = this.special.size > 0 ? this.special.get(pathOf(request)) : undefined;
    if (kind === 'exempt') {
      this.requests.ignore(request);
      return true;
    }
    if (kind === 'readiness') {
      if (state.boot === 'booted' && !isStopping) sendReady(request, response);
      else
        sendUnavailable(request, response, isStopping ? SHUTTING_DOWN : 'The server is starting');
      return false;
    }

    if (isStopping) this.traffic.lastRequestAfterMs = Math.round(this.core.elapsedMs);
    if (this.isClosed) {
      this.refuse(request, response);
      return false;
    }
    const exchange = this.requests.open(request, response, isStopping);
    if (isStopping) this.streams.watch(exchange);
    return true;
  }

  /** Marks the last response of each connection only: pipelined ones before it must be sent too. */
  discourageReuse(): void {
    const responses = this.requests.values().flatMap(({ response }) => response ?? []);
    const last = new Map(responses.map((response) => [response.req.socket, response]));
    for (const response of last.values()) discourageReuse(response.req, response);
  }

  close(): void {
    this.isClosed = true;
  }

  /** The connections are being closed. One that outlasts that, as in a TLS handshake, gets nothing handled. */
  hangUp(): void {
    this.hasHungUp = true;
  }
}

function pathOf({ url = '' }: Request): string {
  const query = url.indexOf('?');
  const path = query < 0 ? url : url.slice(0, query);
  return path.length > 1 && path.endsWith('/') ? path.slice(0, -1) : path;
}
