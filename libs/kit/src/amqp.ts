/** amqp-connection-manager's connection. */
export interface AmqpManager {
  /** amqplib's, whose socket is private. */
  readonly connection?: { connection?: { stream?: { destroy(error: Error): void } } };
  isConnected(): boolean;
  close(): Promise<unknown>;
}

export interface QueueOptions {
  readonly autoDelete?: boolean;
  readonly exclusive?: boolean;
}

/** Such a queue goes with its instance, so it keeps nothing for the next, and is served through the delay. */
export function isTemporary(options: QueueOptions | undefined): boolean {
  return Boolean(options?.autoDelete) || Boolean(options?.exclusive);
}

export const BROKER_ANSWER = 'an answer from the broker';

/** Its `close()` waits for the broker without limit. This ends the socket, and any reconnection. */
export function cutAmqp(
  manager: AmqpManager,
  close = (): Promise<unknown> => manager.close(),
): void {
  close().catch(() => undefined);
  manager.connection?.connection?.stream?.destroy(new Error('The broker did not answer in time'));
}
