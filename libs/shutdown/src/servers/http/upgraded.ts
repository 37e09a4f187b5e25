import type { Server } from 'node:http';
import type { Socket } from 'node:net';
import type { InFlightEntry, WorkGroup } from '../../engine/work.js';
import type { Core } from '../server.js';

/** To listen to a socket's data would take it from its owner, so its counters are read this often. */
const SAMPLE_EVERY_MS = 5_000;
const UNIT = { name: 'an upgraded connection that no gateway owns' };

interface Traffic {
  bytesRead: number;
  /** Missing until the first sample, since the answer to the handshake does not count. */
  bytesWritten?: number;
  lastAt: number;
  entry?: InFlightEntry;
}

/**
 * The connections that have left HTTP, such as WebSockets. Gateways drop theirs before the hooks. Any
 * that is left belongs to a library which the module does not know, such as tRPC. Nothing shows
 * whether it waits for a reply, so one that has talked lately may be endless.
 */
export class UpgradedSockets {
  private readonly open = new Map<Socket, Traffic>();
  private readonly work: WorkGroup;
  private isSampleDue = false;

  constructor(private readonly core: Core) {
    this.work = core.work.addGroup('open-ended');
  }

  get sockets(): Socket[] {
    return [...this.open.keys()];
  }

  /** A server with a listener for `upgrade` no longer serves such a request as HTTP. So this listens only beside another. */
  watch(server: Server): void {
    const { patches } = this.core;
    const own = (_request: unknown, socket: Socket, head: Buffer): void => this.add(socket, head);
    const isListening = (): boolean => server.listeners('upgrade').includes(own);
    patches.listen(server, 'newListener', (event: string, listener: unknown) => {
      if (event === 'upgrade' && listener !== own && !isListening()) server.on('upgrade', own);
    });
    patches.listen(server, 'removeListener', (event: string) => {
      if (event === 'upgrade' && server.listenerCount('upgrade') === 1)
        server.removeListener('upgrade', own);
    });
    if (server.listenerCount('upgrade') > 0) server.on('upgrade', own);
    patches.onRestore(() => server.removeListener('upgrade', own));
  }

  /** Adds the wait for them. It comes after the first hooks, in which their owner may tell its clients to leave. */
  addDrain(isForced: () => boolean): void {
    this.core.waits.add('lastAnswers', this.work, {
      name: 'upgraded connections',
      quiet: true,
      run: (settled) => {
        if (isForced()) return undefined;
        this.awaitTalkers();
        return settled();
      },
    });
  }

  /** Names each one that has talked lately, since it may have been waiting for a reply. */
  destroy(isNamed: boolean): void {
    if (isNamed) this.awaitTalkers();
    for (const [socket, { entry }] of this.open) {
      if (entry) this.core.summary.listUnfinished(UNIT.name);
      entry?.end();
      socket.destroy();
    }
  }

  private add(socket: Socket, head: Buffer): void {
    const traffic: Traffic = { bytesRead: socket.bytesRead - head.length, lastAt: -Infinity };
    this.open.set(socket, traffic);
    socket.once('close', () => {
      this.open.delete(socket);
      traffic.entry?.end();
    });
    this.sampleLater();
  }

  private awaitTalkers(): void {
    const { clock, elapsedMs, settings } = this.core;
    this.sample();
    const since = clock.now() - elapsedMs - settings.graceMs;
    for (const traffic of this.open.values())
      if (traffic.lastAt > since) traffic.entry ??= this.work.begin(UNIT);
  }

  private sampleLater(): void {
    if (this.isSampleDue || this.open.size === 0) return;
    this.isSampleDue = true;
    this.core.clock.idly(SAMPLE_EVERY_MS, () => {
      this.isSampleDue = false;
      this.sample();
      this.sampleLater();
    });
  }

  /** What the app sends during a shutdown does not count, since a goodbye asks for no answer. */
  private sample(): void {
    const { clock, state } = this.core;
    const now = clock.now();
    for (const [{ bytesRead, bytesWritten }, traffic] of this.open) {
      const hasSent =
        state.shutdown === 'not started' && bytesWritten > (traffic.bytesWritten ?? Infinity);
      if (hasSent || bytesRead > traffic.bytesRead) traffic.lastAt = now;
      Object.assign(traffic, { bytesRead, bytesWritten });
    }
  }
}
