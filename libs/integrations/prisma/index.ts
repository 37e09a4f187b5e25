import { types } from 'node:util';
import { store, type With } from '../../kit/src/store.js';
import { RunningCalls } from '../../kit/src/store-uses.js';

export const prisma = store<With<'$disconnect' | '$connect' | '$transaction'>>({
  name: 'prisma',
  phase: 'database',
  has: ['$disconnect', '$connect', '$transaction'],
  closers: ['$disconnect'],
  adopt(client, context, label) {
    // The search does not look inside a proxy, and a service that extends the client may keep its pool in a field.
    for (const field of Object.keys(client).filter((key) => !/^[$_]/.test(key))) {
      const value: unknown = Object.getOwnPropertyDescriptor(client, field)?.value;
      if (Object(value) === value && !types.isProxy(value))
        context.expose(value as object, `${label}.${field}`);
    }
    const calls = new RunningCalls(context);
    // Private. Every query goes through it.
    calls.watch(client, '_request', 'a running query');
    calls.watch(client, '$transaction', 'an open transaction');
    // Its connections are out of reach. But it connects again on its next use, so an idle one may drop them.
    const disconnect = client.$disconnect.bind(client);
    let droppedAfter: number | undefined;
    function unrefIdle(): void {
      if (calls.list().length > 0 || droppedAfter === calls.total) return;
      droppedAfter = calls.total;
      // If this fails, the connections only go on holding the process.
      disconnect().catch(() => undefined);
    }
    return { uses: calls.list, unrefIdle };
  },
});
