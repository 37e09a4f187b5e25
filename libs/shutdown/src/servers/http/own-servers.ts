import type { Server } from 'node:http';
import type { HttpAdapter } from '../../nest/http-app.js';
import { onListen } from '../../process/ports.js';
import { WeakList } from '../../support/garbage.js';
import type { AnyFunction, Patches } from '../../../../kit/src/patches.js';

/**
 * For an app that calls `init()` and makes its own servers. Calls `adopt` for each that is given
 * the framework's handler itself. Returns a function that says whether any other HTTP server listens.
 */
export function watchOwnServers(
  adapter: HttpAdapter,
  patches: Patches,
  adopt: (server: Server) => void,
  beforeClose: () => void,
): () => boolean {
  // No listener on them, which would keep this app alive for as long as a later test's server.
  const others = new WeakList<Server>();
  const stop = onListen((listening) => {
    const server = listening.server as Server;
    if (server === adapter.getHttpServer() || server.listenerCount('request') === 0) return;
    const framework = adapter.getInstance() as { routing?: unknown };
    const isOurs = (listener: unknown): boolean => listener === (framework.routing ?? framework);
    if (!server.listeners('request').some(isOurs)) return others.add(server);
    adopt(server);
    // The app's own hook closes it too, and must not hear that it is closed already.
    patches.wrap(server, 'close', (close) => (done?: AnyFunction) => {
      beforeClose();
      return close(done && ((): unknown => done()));
    });
  });
  patches.onRestore(stop);
  return () => others.values().some(({ listening }) => listening);
}
