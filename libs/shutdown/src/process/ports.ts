import cluster from 'node:cluster';
import { Server } from 'node:net';
import type { Clock } from '../engine/clock.js';
import { GOODBYE_MS } from '../engine/limits.js';
import { onChannel } from '../support/channels.js';
import type { Patches } from '../support/patches.js';

interface Listening {
  readonly server: Server;
  readonly options: { port?: number | string; path?: string };
}

/** Node publishes here just before any server binds. */
const LISTEN_CHANNEL = 'tracing:net.server.listen:asyncStart';

const SHORT_TURN_MS = 0.5;

export function onListen(callback: (listening: Listening) => void): () => void {
  return onChannel(LISTEN_CHANNEL, callback);
}

/** The ports that an app listens on. To release one ends no connection that it has accepted. */
export class Ports {
  private readonly servers = new Set<Server>();
  /** Whether other processes accept on the same ports. */
  isShared = cluster.isWorker;
  private readonly needs = new Map<Server, (() => boolean)[]>();

  constructor(private readonly patches: Patches) {}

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

  /**
   * The kernel resets the connections that wait for a port when it closes, and no proxy sends those
   * again. Node accepts one in each turn. So this waits for a short turn that has brought none.
   */
  async acceptWaiting(clock: Clock): Promise<void> {
    const endsAt = clock.now() + GOODBYE_MS / 2;
    const servers = [...this.servers];
    let accepted = 0;
    const count = (): void => void accepted++;
    servers.forEach((server) => server.prependListener('connection', count));
    // The first turn may have begun before this, and so have polled already.
    await clock.nextTurn();
    for (let isQuiet = false; !isQuiet && clock.now() < endsAt;) {
      const [before, startedAt] = [accepted, clock.now()];
      await clock.nextTurn();
      isQuiet = accepted === before && clock.now() - startedAt < SHORT_TURN_MS;
    }
    servers.forEach((server) => server.removeListener('connection', count));
  }

  releaseUnneeded(): void {
    this.needs.forEach(
      (needs, server) => needs.some((isNeeded) => isNeeded()) || this.release(server),
    );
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
    this.patches.set(server, 'address', () => address);
    // Not an HTTP server's own close(), which resets a client that is just reusing its connection.
    Server.prototype.close.call(server);
    // With `retryAttempts`, Nest's TCP transport would take the port back.
    this.patches.set(server, 'listen', () => server);
  }
}
