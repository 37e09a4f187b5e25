import cluster from 'node:cluster';
import { subscribe, unsubscribe } from 'node:diagnostics_channel';
import { Server } from 'node:net';
import type { Patches } from '../support/patches.js';

interface Listening {
  readonly server: Server;
  readonly options: { port?: number | string; path?: string };
}

/** Node publishes here just before any server binds. */
const LISTEN_CHANNEL = 'tracing:net.server.listen:asyncStart';

export function onListen(callback: (listening: Listening) => void): () => void {
  const subscriber = (message: unknown): void => callback(message as Listening);
  subscribe(LISTEN_CHANNEL, subscriber);
  return () => unsubscribe(LISTEN_CHANNEL, subscriber);
}

/**
 * The ports that an app listens on. They normally stay open until `Sockets`, so that probes and
 * late requests get an answer. One is given up sooner only when someone else is there to take it.
 */
export class Ports {
  private readonly servers = new Set<Server>();
  /** Whether other processes accept on the same ports. */
  isShared = cluster.isWorker;

  constructor(private readonly patches: Patches) {}

  add(server: Server): void {
    this.servers.add(server);
  }

  /** Adds the servers that `start` tells to listen, for a library that keeps them to itself. */
  addOpenedBy<T>(start: () => T): T {
    const stop = onListen(({ server }) => this.add(server));
    try {
      return start();
    } finally {
      stop();
    }
  }

  /** Adds every server that listens from now on, whoever owns it. */
  addAllOpened(): void {
    this.patches.onRestore(onListen(({ server }) => this.add(server)));
  }

  releaseAll(): void {
    this.servers.forEach((server) => this.release(server));
  }

  /** From now on, a server of this process that asks for one of the ports gets it. */
  releaseOnDemand(): void {
    const stop = onListen(({ options: { port, path } }) => {
      for (const server of this.servers) {
        const held = server.address();
        if (typeof held === 'string' ? held === path : held?.port === Number(port)) {
          this.release(server);
        }
      }
    });
    this.patches.onRestore(stop);
  }

  private release(server: Server): void {
    if (!server.listening) return;
    // Not an HTTP server's own close(), which resets a client that is just reusing its connection.
    Server.prototype.close.call(server);
    // With `retryAttempts`, Nest's TCP transport would take the port back.
    this.patches.set(server, 'listen', () => server);
  }
}
