import type { Context, Integration, Work } from '../../kit/src/contract/built-in.js';

interface Message {
  readonly MessageId?: string;
}

interface Consumer {
  /** Version 7 has only `isRunning`. */
  readonly status?: { isPolling: boolean };
  readonly isRunning?: boolean;
  readonly start: unknown;
  readonly stop: unknown;
  readonly handleMessage: unknown;
  /** How long the app wants its own `stop()` to wait for a poll. */
  readonly pollingCompleteWaitTimeMs?: number;
  on(event: string, listener: (message: Message) => void): unknown;
  readonly queueUrl: string;
  visibilityTimeout?: number;
  /** Its signal goes with every request that the consumer makes from then on. */
  abortController?: AbortController;
  poll(): void;
  readonly sqs: {
    send(command: { input: object }, options?: { abortSignal?: AbortSignal }): Promise<unknown>;
  };
  /** These two run the handler, and then delete what it has finished. */
  processMessage(message: Message): Promise<void>;
  processMessageBatch(messages: Message[]): Promise<void>;
  /** Emits an error in place of rejecting, and then resolves to nothing. */
  changeVisibilityTimeout(message: Message, seconds: number): Promise<object | undefined>;
  emitError(error: Error, message?: Message): void;
}

/** Its own `stop()` is left for the app, whose hook may wait for the one `stopped` event. */
class DrainedConsumer {
  private readonly work: Work;
  private readonly queue: string;
  /** The ids of the messages that have been received, and not yet deleted or failed. */
  private readonly inHand = new Set<string | undefined>();
  private isPollAborted = false;
  /** For a version that does not say so itself. */
  private hasOpenPoll: boolean;

  constructor(
    private readonly consumer: Consumer,
    private readonly context: Context,
  ) {
    this.queue = consumer.queueUrl.replace(/^.*\/|\?.*/g, '');
    this.work = context.source({ name: `SQS consumer ${this.queue}`, stop: () => this.stop() });
    consumer.on('message_processed', ({ MessageId }) => this.inHand.delete(MessageId));
    this.hasOpenPoll = consumer.isRunning ?? false;
    for (const event of ['empty', 'response_processed'])
      consumer.on(event, () => (this.hasOpenPoll = false));
    context.wrap(consumer, 'poll', (poll) => () => {
      if (context.isStopping) return;
      this.hasOpenPoll = consumer.isRunning ?? false;
      poll();
    });
    context.wrap(
      consumer,
      'processMessage',
      (process) => (message) => this.run([message], () => process(message)),
    );
    context.wrap(
      consumer,
      'processMessageBatch',
      (process) => (messages) => this.run(messages, () => process(messages)),
    );
    context.wrap(consumer, 'emitError', (emit) => (error, message) => {
      if (!message) this.hasOpenPoll = false;
      if (message ?? !(this.isPollAborted && /abort/i.test(error.message))) emit(error, message);
    });
  }

  /** A poll includes the handling of what it brings, also of what it brought before the consumer was found. */
  private async stop(): Promise<void> {
    const { consumer } = this;
    const isOver = (): boolean =>
      !(consumer.status?.isPolling ?? this.hasOpenPoll) || this.inHand.size > 0;
    // SQS goes on serving a poll that is aborted, and hides what it gives that poll. So an app may ask to wait.
    const patience = { ms: consumer.pollingCompleteWaitTimeMs ?? 0, silent: true } as const;
    if (this.inHand.size > 0 || (patience.ms > 0 && (await this.context.wait(isOver, patience))))
      return;
    const polling = consumer.abortController;
    consumer.abortController = new AbortController();
    this.isPollAborted = true;
    polling?.abort();
    // The poll may still be in its `preReceiveMessageCallback`. Others may share this client.
    const { signal } = consumer.abortController;
    this.context.wrap(
      consumer.sqs,
      'send',
      (send) =>
        (command, ...rest) =>
          rest[0]?.abortSignal === signal && 'MaxNumberOfMessages' in command.input
            ? Promise.reject(new Error('The poll was aborted'))
            : send(command, ...rest),
    );
    await this.context.wait(isOver, {
      ms: Infinity,
      silent: true,
    });
  }

  private async run(messages: Message[], process: () => Promise<void>): Promise<void> {
    const ids = messages.map(({ MessageId }) => MessageId);
    const left = (): Message[] => messages.filter(({ MessageId }) => this.inHand.has(MessageId));
    const name = `${this.queue} ${ids.length > 1 ? `batch of ${ids.length} from ` : ''}message ${ids[0]}`;
    const requeue = (): Promise<unknown> => Promise.all(left().map((one) => this.makeVisible(one)));
    ids.forEach((id) => this.inHand.add(id));
    try {
      await this.work.run({ name, requeue }, async (deadline) => {
        await process();
        if (!deadline.aborted || left().length === 0) return;
        await requeue().catch((error: unknown) => this.context.fault(`${name} requeue`, error));
        throw deadline.reason;
      });
    } catch (error) {
      if (error !== this.work.signal.reason) throw error;
    } finally {
      ids.forEach((id) => this.inHand.delete(id));
    }
  }

  private async makeVisible(message: Message): Promise<void> {
    const { consumer } = this;
    // A hook's `stop({ abort: true })` would fail the request, and the next heartbeat would undo it.
    consumer.abortController = new AbortController();
    consumer.visibilityTimeout = 0;
    if (await consumer.changeVisibilityTimeout(message, 0)) return;
    throw new Error('SQS did not make the message visible, so it stays hidden until its timeout');
  }
}

/** `sqs-consumer`, which `@ssut/nestjs-sqs` makes and starts in an init hook. */
export const sqs: Integration = {
  name: 'sqs',
  setup(context) {
    context.each<Consumer>(
      {
        has: ['queueUrl', 'handleMessage', 'start', 'stop'],
        needs: [
          'sqs',
          'updateOption',
          'poll',
          'processMessage',
          'processMessageBatch',
          'changeVisibilityTimeout',
          'emitError',
        ],
        duringInit: 'between steps',
      },
      (consumer) => void new DrainedConsumer(consumer, context),
    );
  },
};
