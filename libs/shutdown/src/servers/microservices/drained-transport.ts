import { NEVER } from 'rxjs';
import { Turn } from '../../engine/drain.js';
import { Phase } from '../../engine/phase.js';
import { describeError } from '../../engine/report.js';
import { skipNestsOwnDrain, type Transport } from '../../nest/transports.js';
import { BROKER_ANSWER } from '../../support/amqp.js';
import { LAST_DELIVERY_CAP_MS, within } from '../../support/clock.js';
import { log } from '../../support/log.js';
import type { AnyFunction } from '../../support/patches.js';
import { whileSubscribed } from '../observables.js';
import type { Core, WorkKind } from '../server.js';
import { connectionOf } from './connection.js';
import type { MakePolicy, TransportPolicy } from './transport.js';

const BROKER_CLOSE_CAP_MS = 2_000;
/** Its client may have offsets to commit and a group to leave. */
const CUSTOM_CLOSE_CAP_MS = 5_000;
const REPLY = { name: BROKER_ANSWER };
const UNREAD = { name: 'a message that is being deserialized' };

/** One transport through a shutdown: it stops, its handlers finish and reply, and then it closes. */
export class DrainedTransport {
  readonly policy: TransportPolicy;
  private readonly label: string;
  private readonly work: WorkKind;
  /** Events that keep coming after the stop. They are awaited once the close has put an end to them. */
  private readonly lateEvents: WorkKind;
  /** Only the close waits for these, so that a frozen broker costs no more than its cap. */
  private readonly replies: WorkKind;
  private readonly outlived = new Set<string>();
  private stopped?: Promise<unknown>;
  private arrivals = 0;
  private hasWorkedInShutdown = false;
  private isPastLastDelivery = false;
  private isClosed = false;

  constructor(
    private readonly transport: Transport,
    /** Missing for a custom transport, which is served until it closes. */
    private readonly makePolicy: MakePolicy<never> | undefined,
    private readonly core: Core,
  ) {
    const { patches } = core;
    this.label = transport.constructor.name;
    this.work = core.addWork();
    this.lateEvents = core.addWork();
    this.replies = core.addWork();
    this.policy = makePolicy?.(transport as never, {
      core,
      work: this.work,
      awaitReply: (sent) => this.awaitReply(sent),
    }) ?? { closeCapMs: CUSTOM_CLOSE_CAP_MS };

    if (!this.policy.tracksHandlers) this.trackHandlers();
    // After a signal during init, main.ts goes on to listen. It must never take a message.
    patches.wrap(
      transport,
      'listen',
      (listen) => (done) =>
        core.isEnding ? undefined : core.ports.addOpenedBy(() => listen(done)),
    );
    this.addDrains();
  }

  stop(): void {
    this.hasWorkedInShutdown ||= this.work.group.awaited.size > 0;
    this.stopped ??= new Promise((resolve) => resolve(this.policy.stop?.())).catch(
      (error: unknown) => this.core.fault(`${this.label} intake`, error),
    );
  }

  private trackHandlers(): void {
    const { transport, work } = this;
    const { patches } = this.core;
    patches.wrap(transport, 'addHandler', (add) => (pattern, handler, isEvent = false, extras) => {
      const isText = typeof pattern === 'string' || pattern instanceof RegExp;
      const unit = { name: isText ? String(pattern) : JSON.stringify(pattern) };
      // A proxy, since Nest chains the handlers of one event through their properties.
      const tracked = new Proxy(handler, {
        apply: (_handler, self, args: unknown[]) =>
          this.policy.intercept?.(args[0], args.at(-1)) ??
          this.handle(unit, isEvent, handler, self, args),
      });
      add(pattern, tracked, isEvent, extras);
    });
    // The app's own may wait, as for a schema registry.
    if (transport.deserializer) {
      patches.wrap(
        transport.deserializer,
        'deserialize',
        (read) =>
          (...args: unknown[]) =>
            work.run(UNREAD, (): unknown => read(...args)),
      );
    }
  }

  private async handle(
    unit: { name: string },
    isEvent: boolean,
    handler: AnyFunction,
    self: unknown,
    args: unknown[],
  ): Promise<unknown> {
    const { eventsNeedNoConnection, refusesRequests } = this.policy;
    const isLateEvent =
      this.isPastLastDelivery && eventsNeedNoConnection && (isEvent || refusesRequests);
    const work = isLateEvent ? this.lateEvents : this.work;
    if (this.isClosed && !isLateEvent) this.noteOutlived(unit.name);
    if (this.stopped && !isLateEvent) this.hasWorkedInShutdown = true;
    this.arrivals++;
    const goesBack = (): boolean =>
      work.signal.aborted && this.policy.requeue?.(args.at(-1)) === true;
    const end = work.begin(unit);
    try {
      const result: unknown = await handler.apply(self, args);
      end();
      return whileSubscribed(result, () => work.begin(unit), goesBack);
    } catch (error) {
      end(true);
      if (goesBack()) return NEVER;
      throw error;
    }
  }

  private awaitReply(sent: Promise<unknown>): void {
    const end = this.replies.begin(REPLY);
    sent.then(
      () => end(),
      (error: unknown) => {
        end();
        if (this.core.isStopping) this.core.fault(`${this.label} reply`, error);
        else
          log.error(`${this.label} could not send a reply: ${describeError(error).message}`, error);
      },
    );
  }

  private addDrains(): void {
    const { core, label, work, policy } = this;
    core.add({
      name: `${label} intake`,
      priority: Phase.Intake,
      turn: Turn.BuiltIn,
      run: () => this.stop(),
    });
    work.awaitIn({
      name: `${label} handlers`,
      priority: Phase.Jobs,
      turn: Turn.BuiltIn,
      run: async (settled, { signal }) => {
        await this.lastDelivery(signal);
        this.isPastLastDelivery = true;
        await settled();
      },
    });
    work.awaitIn({
      name: `${label} late handlers`,
      priority: Phase.Sockets,
      turn: Turn.Before,
      quiet: true,
    });
    core.add({
      name: `${label} close`,
      priority: Phase.Sockets,
      turn: Turn.BuiltIn,
      timeoutMs: policy.closeCapMs ?? BROKER_CLOSE_CAP_MS,
      pending: () => (policy.listens ? [] : [BROKER_ANSWER]),
      run: ({ signal }) => this.close(signal),
    });
    this.lateEvents.awaitIn({
      name: `${label} late events`,
      priority: Phase.Sockets,
      turn: Turn.After,
      quiet: true,
    });
  }

  /** A backlog may come ahead of the broker's answer to the stop. Silence means that it is gone. */
  private async lastDelivery(timeUp: AbortSignal): Promise<void> {
    for (let before = -1; before !== this.arrivals && !timeUp.aborted;) {
      before = this.arrivals;
      if (await within(LAST_DELIVERY_CAP_MS, Promise.resolve(this.stopped))) return;
    }
  }

  private async close(timeUp: AbortSignal): Promise<void> {
    const { transport, core } = this;
    const close = transport.close.bind(transport);
    let closing: Promise<unknown> | undefined;
    const byNest = (): Promise<unknown> => (closing ??= new Promise((resolve) => resolve(close())));
    // Nest's dispose would close it a second time.
    core.patches.set(transport, 'close', () => undefined);
    // Its own close may wait for its handlers.
    if (!this.makePolicy) return void (await byNest().finally(() => this.markClosed()));

    skipNestsOwnDrain(transport, core.patches);
    const connection = connectionOf(transport, core.patches);
    timeUp.addEventListener('abort', () => {
      this.replies.group.abandon();
      byNest().catch(() => undefined);
      connection.cut();
    });
    await this.policy.beforeClose?.();
    // Nest sends the parts of a streamed reply one after the other.
    do await this.replies.settled();
    while (this.replies.group.awaited.size > 0 && !timeUp.aborted);
    this.markClosed();
    await connection.close(byNest);
    if (connection.isUp === false && this.hasWorkedInShutdown)
      throw new Error(
        'The broker was not connected, so the last replies and acknowledgements may be lost',
      );
  }

  private markClosed(): void {
    this.isClosed = true;
    for (const { name } of this.work.group.awaited) this.noteOutlived(name);
  }

  private noteOutlived(name: string): void {
    if (this.outlived.has(name)) return;
    this.outlived.add(name);
    this.core.fault(
      name,
      new Error(`It outlived ${this.label}, so its reply or acknowledgement may be lost`),
    );
  }
}
