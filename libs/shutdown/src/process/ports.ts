import cluster from 'node:cluster';
import { Server } from 'node:net';
import type { Clock } from '../../../kit/src/clock.js';
import { onChannel } from '../support/channels.js';
import type { Patches } from '../../../kit/src/patches.js';
import { closeAfterBacklog } from './backlog.js';

interface Listening {
  readonly server: Server;
  readonly options: { port?: number | string; path?: string };
}

/** Node publishes here just before any server binds. */
const LISTEN_CHANNEL = 'tracing:net.server.listen:asyncStart';

export function onListen(callback: (listening: Listening) => void): () => void {
  return onChannel(LISTEN_CHANNEL, callback);
}

/** The ports that an app listens on. To release one ends no connection that it has accepted. */
export class Ports {
  private readonly servers = new Set<Server>();
  /** Whether other processes accept on the same ports. */
  isShared = cluster.isWorker;
  private readonly needs = new Map<Server, (() => boolean)[]>();
  private releasing: Promise<void> = Promise.resolve();

  constructor(
    private readonly patches: Patches,
    private readonly clock: Clock,
  ) {}

  /** `releaseUnneeded` leaves it open while any `isNeeded` that was given for it says so. */
  add(server: Server, isNeeded: () => boolean): void {
    this.servers.add(server);
    this.needs.set(server, [...(this.needs.get(server) ?? []), isNeeded]);
  }

  /** Adds the servers that `start` tells to listen, for a library that keeps them to itself. */
  addOpenedBy<T>(start: () => T, isNeeded: () => boolean): T {
    const stop = onListen(({ server }) => this.add(server, isNeeded));
    try {
      return start();
    } finally {
      stop();
    }
  }

  /** Resolves when those have closed, and have accepted the connections that waited for them. */
  releaseUnneeded(): Promise<void> {
    const isUnneeded = (server: Server): boolean =>
      server.listening && !this.needs.get(server)?.some((isNeeded) => isNeeded());
    return (this.releasing = this.releasing.then(async () => {
      const servers = [...this.needs.keys()].filter(isUnneeded);
      if (servers.length === 0) return;
      await closeAfterBacklog(servers, this.clock, () =>
        servers.filter(isUnneeded).forEach((server) => this.release(server)),
      );
    }));
  }

  /** Adds every server that listens from now on, whoever owns it. */
  addAllOpened(): void {
    this.patches.onRestore(onListen(({ server }) => this.servers.add(server)));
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
    // A hook that deregisters may ask for its address.
    const address = server.address();
    this.patches.replace(server, 'address', () => address);
    // Not an HTTP server's own close(), which resets a client that is just reusing its connection.
    Server.prototype.close.call(server);
    // With `retryAttempts`, Nest's TCP transport would take the port back.
    this.patches.replace(server, 'listen', () => server);
  }
}
