interface Connection {
  ref(): unknown;
  unref(): unknown;
}

const watched = new WeakSet<Connection>();

/**
 * Lets the process end although this connection stays open. A call of one of `methods` makes it hold
 * the process again, so no answer is missed. This is never undone, since the process is ending.
 */
export function unrefUntilUsed(connection: Connection, methods = ['write']): void {
  connection.unref();
  if (watched.has(connection)) return;
  watched.add(connection);
  for (const key of methods) {
    const method = Reflect.get(connection, key) as (...args: unknown[]) => unknown;
    Reflect.set(connection, key, function (this: unknown, ...args: unknown[]): unknown {
      connection.ref();
      return method.apply(this, args);
    });
  }
}
