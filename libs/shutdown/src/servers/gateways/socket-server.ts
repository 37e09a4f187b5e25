/** A Socket.io or `ws` server, as the shutdown needs it. */
export interface SocketServer {
  refuseHandshakes(): void;
  /** This instance's connections. */
  connections(): object[];
  /** Closes one in a way that makes its client reconnect. */
  drop(connection: object): Promise<void>;
  /** Closes a port of its own. */
  close?(): void;
}
