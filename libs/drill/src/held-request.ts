import { connect as connectPlain } from 'node:net';
import { connect as connectTls } from 'node:tls';
import type { Drill } from './arguments.js';

/** The blank line that ends a head, or the end of a body. */
const HELD_BYTES = 2;

function bytesOf(url: URL, { method, headers, body = '' }: Drill): Buffer {
  const fields = new Headers({ host: url.host });
  if (url.username) {
    const login = decodeURIComponent(`${url.username}:${url.password}`);
    fields.set('authorization', `Basic ${Buffer.from(login).toString('base64')}`);
  }
  for (const [name, value] of Object.entries(headers)) fields.set(name, value);
  fields.set('connection', 'close');
  fields.delete('transfer-encoding');
  fields.set('content-length', String(Buffer.byteLength(body)));
  const lines = [`${method} ${url.pathname}${url.search} HTTP/1.1`];
  fields.forEach((value, name) => lines.push(`${name}: ${value}`));
  return Buffer.concat([Buffer.from(`${lines.join('\r\n')}\r\n\r\n`, 'latin1'), Buffer.from(body)]);
}

/**
 * Sends all of a request but its last bytes, so that it is in flight however fast its route is.
 * `outcome` is its status, or else the code of its error.
 */
export function holdRequest(
  url: URL,
  drill: Drill,
  signal: AbortSignal,
): { release(): void; outcome: Promise<number | string> } {
  const isTls = url.protocol === 'https:';
  const to = {
    host: url.hostname.replace(/^\[|\]$/g, ''),
    port: Number(url.port || (isTls ? 443 : 80)),
    signal,
  };
  // The app under test is local, and its certificate is rarely made out to a loopback address.
  const socket = isTls ? connectTls({ ...to, rejectUnauthorized: false }) : connectPlain(to);
  const bytes = bytesOf(url, drill);
  socket.write(bytes.subarray(0, -HELD_BYTES));
  const outcome = new Promise<number | string>((resolve) => {
    let start = '';
    let failure = 'ECONNRESET';
    socket
      .on('data', (chunk: Buffer) => (start ||= chunk.toString('latin1', 0, 16)))
      .on('error', (error: NodeJS.ErrnoException) => (failure = error.code ?? error.message))
      .on('close', () => resolve(Number(/^HTTP\S+ (\d+)/.exec(start)?.[1]) || failure));
  });
  return {
    release: () => void (socket.writable && socket.write(bytes.subarray(-HELD_BYTES))),
    outcome,
  };
}
