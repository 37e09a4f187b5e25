import type { IncomingMessage, ServerResponse } from 'node:http';
import type { Http2ServerRequest } from 'node:http2';
import type { Socket } from 'node:net';

/** From RFC 9113. To import it would load `node:http2` into every app. */
const NGHTTP2_REFUSED_STREAM = 7;

/** The connections that end after a response which is under way. */
const closing = new WeakSet<Socket>();

/** Tells the client not to send another request on this connection. */
export function discourageReuse(request: IncomingMessage, response: ServerResponse): void {
  if (request.httpVersionMajor === 2) {
    (request as unknown as Http2ServerRequest).stream.session?.close();
  } else if (!response.headersSent) {
    response.setHeader('Connection', 'close');
    closing.add(request.socket);
  }
}

/** Node passes on a request that is pipelined behind `Connection: close`, and never sends its answer. */
export function isBehindClose({ socket }: IncomingMessage, response: ServerResponse): boolean {
  return closing.has(socket) && (!response.socket || !socket.writable);
}

/** Ends a request unanswered, in a way that tells an HTTP/2 client that it may be sent again. */
export function dropRequest(request: IncomingMessage): void {
  if (request.httpVersionMajor !== 2) request.socket.destroy();
  else (request as unknown as Http2ServerRequest).stream.close(NGHTTP2_REFUSED_STREAM);
}

export function sendReady(request: IncomingMessage, response: ServerResponse): void {
  send(request, response, 200, { status: 'ok' });
}

export function sendUnavailable(
  request: IncomingMessage,
  response: ServerResponse,
  message: string,
): void {
  response.setHeader('Retry-After', '1');
  send(request, response, 503, { message, error: 'Service Unavailable', statusCode: 503 });
}

function send(
  request: IncomingMessage,
  response: ServerResponse,
  status: number,
  body: object,
): void {
  const json = JSON.stringify(body);
  response.writeHead(status, {
    'Content-Type': 'application/json; charset=utf-8',
    'Content-Length': Buffer.byteLength(json),
    'Cache-Control': 'no-store',
  });
  if (request.method !== 'HEAD') response.write(json);
  // Closing with an upload unread would reset the connection, and the answer with it.
  request.resume().once('end', () => response.end());
}
