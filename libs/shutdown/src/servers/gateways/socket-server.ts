import type { RedisClient } from '../../support/redis-client.js';

/** A Socket.io or `ws` server, as the shutdown needs it. */
export interface SocketServer {
  refuseHandshakes(): void;
  /** Closes this instance's clients in a way that makes them reconnect. */
  dropClients(): Promise<void>;
  /** The connections through which it reaches other instances. */
  readonly redisClients?: () => RedisClient[];
}
