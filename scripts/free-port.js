import { once } from 'node:events';
import { createServer } from 'node:net';

/**
 * A free loopback port from below the range that the kernel hands out, so that no outgoing
 * connection takes it before its user binds it.
 */
export async function freePort() {
  for (;;) {
    const port = 10_000 + Math.floor(Math.random() * 20_000);
    const server = createServer().listen(port, '127.0.0.1');
    try {
      await once(server, 'listening');
    } catch (error) {
      if (error.code === 'EADDRINUSE') continue;
      throw error;
    }
    await once(server.close(), 'close');
    return port;
  }
}
