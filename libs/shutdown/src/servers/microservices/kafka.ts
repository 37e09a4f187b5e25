// Tested with kafkajs 2.2.
import { FLUSH_MS } from '../../../../kit/src/limits.js';
import type { KafkaCommit, KafkaMessage, KafkaTransport } from '../../nest/transports.js';
import type { MakePolicy } from './transport.js';

/** kafkajs stops only once its open fetch has returned, which by default takes up to this long. */
const DEFAULT_FETCH_MS = 5_000;

interface KafkaContext {
  getTopic(): string;
  getPartition(): number;
}

const placeOf = (topic: string, partition: number | string): string =>
  `${topic} partition ${partition}`;

/** A message whose offset is not committed goes to the partition's next owner. */
export const kafkaPolicy: MakePolicy<KafkaTransport> = (transport, { core, awaitReply }) => {
  const { run, consumer: options } = transport.options ?? {};
  const commitsByHand = run?.autoCommit === false;
  /** A partition has one message at a time. To fail it makes kafkajs commit the ones before it. */
  const running = new Map<string, (error: Error) => void>();
  const uncommitted = new Map<string, bigint>();
  const topics = new Set<string>();
  let isStopping = false;
  let stopped: Promise<void> | undefined;

  function stop(): void {
    // A consumer that is stopping ignores a handler's own commit, so it only pauses until they end.
    if (commitsByHand && running.size > 0)
      transport.consumer?.pause([...topics].map((topic) => ({ topic })));
    else (stopped ??= transport.consumer?.stop())?.catch(() => undefined);
  }

  function fail(place: string): void {
    running.get(place)?.(new Error('The handler overran the shutdown, so its message goes back'));
  }

  function onCommit({ payload }: KafkaCommit): void {
    for (const { topic, partitions } of payload.topics) {
      for (const { partition, offset } of partitions) {
        const place = placeOf(topic, partition);
        if (BigInt(offset) > (uncommitted.get(place) ?? -1n)) uncommitted.delete(place);
      }
    }
  }

  core.patches.wrap(transport, 'handleMessage', (handle) => async (given: KafkaMessage) => {
    const place = placeOf(given.topic, given.partition);
    topics.add(given.topic);
    try {
      await new Promise((resolve, reject) => {
        running.set(place, reject);
        // A consumer that was still joining its group at the signal could not be stopped then.
        if (isStopping && !commitsByHand) {
          stopped = undefined;
          void stop();
          return fail(place);
        }
        handle(given).then(resolve, reject);
      });
      if (isStopping && !commitsByHand) uncommitted.set(place, BigInt(given.message.offset));
    } finally {
      running.delete(place);
      if (isStopping) stop();
    }
  });
  core.patches.wrap(transport, 'sendMessage', (send) => (...args) => {
    const sent = send(...args);
    awaitReply(sent);
    return sent;
  });

  return {
    keepsMessages: true,
    closeCapMs: (options?.maxWaitTimeInMs ?? DEFAULT_FETCH_MS) + FLUSH_MS,
    stop() {
      isStopping = true;
      transport.consumer?.on(transport.consumer.events.COMMIT_OFFSETS, onCommit);
      stop();
    },
    requeue(context) {
      const kafka = context as KafkaContext;
      fail(placeOf(kafka.getTopic(), kafka.getPartition()));
      return true;
    },
    async beforeClose() {
      [...running.keys()].forEach(fail);
      await (stopped ?? transport.consumer?.stop());
      // kafkajs keeps to itself any error that comes while it stops.
      for (const place of uncommitted.keys())
        core.fault(
          place,
          new Error('Its last offset was not committed, so messages may run again'),
        );
    },
  };
};
