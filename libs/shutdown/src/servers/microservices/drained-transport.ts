import { NEVER } from 'rxjs';
import type { Time } from '../../engine/drain.js';
import { FLUSH_MS, GOODBYE_MS } from '../../../../kit/src/limits.js';
import { describeError } from '../../../../kit/src/contract/report.js';
import { WorkGroup, type Unit } from '../../engine/work.js';
import { skipNestsOwnDrain, type Transport } from '../../nest/transports.js';
import { BROKER_ANSWER } from '../../../../kit/src/amqp.js';
import { log } from '../../../../kit/src/log.js';
import type { AnyFunction } from '../../../../kit/src/patches.js';
import { trackResultForLibrary } from '../../tracking/track-result.js';
import { whileSubscribed } from '../observables.js';
import type { Core } from '../server.js';
import { connectionOf } from './connection.js';
import type { MakePolicy, TransportPolicy } from './transport.js';

interface Message extends Unit {
  /** Whether it has a reply or an acknowledgement to send. */
  readonly mustAnswer?: boolean;
}

const REPLY = { name: BROKER_ANSWER };
const UNREAD = { name: 'a message that is being deserialized' };

/** One transport through a shutdown: it stops, its handlers finish and reply, and it closes with Nest's dispose. */
export class DrainedTransport {
  readonly policy: TransportPolicy;
  private readonly label: string;
  private readonly work: WorkGroup;
  /** Only the close waits for these, so that a frozen broker costs no more than its cap. */
  private readonly replies = new WorkGroup();
  private stopped?: Promise<unknown>;
  private arrivals = 0;
  private hasWorkedInShutdown = false;
  private stage: 'serving' | 'events only' | 'closed' = 'serving';

  constructor(
    private readonly transport: Transport,
    /** Missing for a custom transport, which is served until it closes. */
    private readonly makePolicy: MakePolicy<never> | undefined,
    isHybrid: boolean,
    private readonly core: Core,
  ) {
    const { patches, ports } = core;
    this.label = transport.constructor.name;
    this.work = core.work.addGroup('work', { needsConnection: true });
    const tools = {
      core,
      work: this.work,
      awaitReply: (sent: Promise<unknown>) => this.awaitReply(sent),
    };
    this.policy = makePolicy?.(transport as never, tools) ?? { keepsComing: () => true };

    if (!this.policy.tracksHandlers) this.trackHandlers();
    const isPortNeeded = (): boolean => !this.stopped || (!makePolicy && !ports.isShared);
    // After a signal during init, main.ts goes on to listen. It must never take a message.
    patches.wrap(
      transport,
      'listen',
      (listen) => (done) =>
        core.state.endsProcess ? undefined : ports.addOpenedBy(() => listen(done), isPortNeeded),
    );
    this.addDrains(isHybrid);
  }

  stop(): Promise<void> {
    const { core, policy, work } = this;
    this.hasWorkedInShutdown ||= work.entries.size > 0;
    work.acceptsNewWork = policy.keepsComing?.() ?? false;
    this.stopped ??= new Promise((resolve) => resolve(policy.stop?.())).catch((error: unknown) =>
      core.fault(`${this.label} intake`, error),
    );
    return core.ports.releaseUnneeded();
  }

  private trackHandlers(): void {
    const { transport, work, policy } = this;
    const { patches } = this.core;
    patches.wrap(transport, 'addHandler', (add) => (pattern, handler, isEvent = false, extras) => {
      const isText = typeof pattern === 'string' || pattern instanceof RegExp;
      const event = { name: isText ? String(pattern) : JSON.stringify(pattern) };
      const usual = { ...event, mustAnswer: !isEvent || !policy.eventsNeedNoConnection };
      // A proxy, since Nest chains the handlers of one event through their properties.
      const tracked = new Proxy(handler, {
        apply: (_handler, self, args: unknown[]) => {
          const unit = this.stage !== 'serving' && policy.dropRequests ? event : usual;
          return policy.around
            ? policy.around(args, unit, () => this.handle(unit, handler, self, args))
            : this.handle(unit, handler, self, args);
        },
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
            trackResultForLibrary<unknown>(work, UNREAD, read(...args)),
      );
    }
  }

  private async handle(
    unit: Message,
    handler: AnyFunction,
    self: unknown,
    args: unknown[],
  ): Promise<unknown> {
    const { work } = this;
    if (unit.mustAnswer && this.stage === 'closed') this.noteOutlived(unit);
    if (unit.mustAnswer && this.stopped) this.hasWorkedInShutdown = true;
    this.arrivals++;
    const goesBack = (): boolean =>
      work.isPastDeadline && this.policy.requeue?.(args.at(-1)) === true;
    const entry = work.begin(unit);
    try {
      const result: unknown = await handler.apply(self, args);
      entry.end();
      return whileSubscribed(result, () => work.begin(unit), goesBack);
    } catch (error) {
      entry.end(true);
      if (goesBack()) return NEVER;
      throw error;
    }
  }

  private awaitReply(sent: Promise<unknown>): void {
    this.replies.trackUntil(REPLY, sent);
    sent.catch((error: unknown) => {
      if (this.core.state.shutdown !== 'not started') this.core.fault(`${this.label} reply`, error);
      else
        log.error(`${this.label} could not send a reply: ${describeError(error).message}`, error);
    });
  }

  private addDrains(isHybrid: boolean): void {
    const { core, label, work, policy } = this;
    // A running request may call its own app.
    core.add(isHybrid ? 'afterRequests' : 'intake', {
      name: `${label} intake`,
      timesItself: true,
      needsMs: () => 0,
      run: () => this.stop(),
    });
    core.waits.add('work', work, {
      name: `${label} handlers`,
      run: async (settled, { signal }) => {
        await this.lastDelivery(signal);
        await settled();
      },
    });
    for (const [slot, of] of [
      ['socketWork', 'busy'],
      ['lastAnswers', 'all'],
    ] as const) {
      core.waits.add(slot, work, {
        name: `${label} handlers`,
        quiet: true,
        run: (settled) => {
          policy.dropRequests?.(of);
          if (of === 'all') this.stage = 'events only';
          return settled();
        },
      });
    }
    core.add(policy.stopsByClosing ? 'closePorts' : 'disconnect', {
      name: `${label} close`,
      timeoutMs: policy.closeCapMs ?? FLUSH_MS,
      pending: () => (policy.listens ? [] : [BROKER_ANSWER]),
      run: (time) => this.close(time),
    });
  }

  /** A backlog may come ahead of the broker's answer to the stop. Silence means that it is gone, which the close reports. */
  private async lastDelivery(timeUp: AbortSignal): Promise<void> {
    for (let before = -1; before !== this.arrivals && !timeUp.aborted;) {
      before = this.arrivals;
      if (await this.core.wait(Promise.resolve(this.stopped), { ms: GOODBYE_MS, silent: true }))
        return;
    }
  }

  private async close({ signal: timeUp, budgetMs }: Time): Promise<void> {
    const { transport, core, replies } = this;
    const close = transport.close.bind(transport);
    let closing: Promise<unknown> | undefined;
    const byNest = (): Promise<unknown> => (closing ??= new Promise((resolve) => resolve(close())));
    // Nest's dispose would close it a second time.
    core.patches.replace(transport, 'close', () => undefined);
    timeUp.addEventListener('abort', () => (this.work.acceptsNewWork = false));
    // Its own close may wait for its handlers.
    if (!this.makePolicy) return void (await byNest().finally(() => this.markClosed()));

    skipNestsOwnDrain(transport, core.patches);
    const connection = connectionOf(transport, core.patches);
    const cut = (): void => {
      byNest().catch(() => undefined);
      connection.cut();
    };
    timeUp.addEventListener('abort', cut);
    await this.policy.beforeClose?.(budgetMs);
    const isIdle = !this.hasWorkedInShutdown && replies.entries.size === 0;
    // Nest sends the parts of a streamed reply one after the other.
    do await replies.whenCurrentEnded().then(() => core.clock.nextTurn());
    while (replies.entries.size > 0 && !timeUp.aborted);
    this.markClosed();
    // With nothing to deliver, a broker that is gone costs a goodbye, and is no fault.
    if (isIdle && !this.policy.closeCapMs) {
      const closing = connection.close(byNest).catch(() => undefined);
      if (!(await core.wait(closing, { ms: Math.min(GOODBYE_MS, budgetMs / 2), silent: true })))
        cut();
      return;
    }
    await connection.close(byNest);
    if (connection.isUp === false && this.hasWorkedInShutdown)
      throw new Error(
        'The broker was not connected, so the last replies and acknowledgements may be lost',
      );
  }

  private markClosed(): void {
    this.stage = 'closed';
    this.work.acceptsNewWork = false;
    for (const { unit, waitState } of this.work.entries)
      if (waitState !== 'cut' && (unit as Message).mustAnswer) this.noteOutlived(unit);
  }

  private noteOutlived({ name }: Unit): void {
    this.core.fault(
      name,
      new Error(`It outlived ${this.label}, so its reply or acknowledgement may be lost`),
    );
  }
}
