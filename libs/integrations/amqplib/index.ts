import type { Context, Integration } from '../../kit/src/contract/built-in.js';
import { loadedExports } from '../../kit/src/loaded-modules.js';
import type { AnyFunction } from '../../kit/src/patches.js';
import { Channels, type Channel, type Connection } from './channels.js';
import { DrainedConnection, type Handle } from './drained-connection.js';

/** What amqplib's `connect()` gives. */
interface Model {
  readonly createChannel: unknown;
  readonly createConfirmChannel: unknown;
  close: AnyFunction;
  readonly connection: Connection;
}

/** What amqp-connection-manager's `connect()` gives. */
interface Manager {
  readonly createChannel: unknown;
  readonly isConnected: unknown;
  close: AnyFunction;
  readonly connection: Model | undefined;
  /** Private. */
  readonly _channels: ReturnType<Handle['wrappers']>;
}

interface Wrapper {
  readonly addSetup: unknown;
  readonly waitForConnect: unknown;
  /** Private. */
  readonly _connectionManager: Manager;
}

/** Nest's client and golevelup's connection, which drain their own managers. */
interface Owner {
  readonly createClient?: unknown;
  readonly emit?: unknown;
  readonly client?: Manager | null;
  readonly createSubscriber?: unknown;
  readonly _managedConnection?: Manager;
}

function drainConnections(context: Context): void {
  const channels = new Channels(context);
  const owners: Owner[] = [];
  const all: DrainedConnection[] = [];
  const managers = new WeakSet<Manager>();
  const drainedOf = (connection: Connection): DrainedConnection | undefined =>
    all.find(({ handle }) => handle.connection() === connection);
  const othersManagers = (): Manager[] =>
    owners.flatMap((one) => one.client ?? one._managedConnection ?? []);

  function adoptManager(manager: Manager, label: string): void {
    if (managers.has(manager) || othersManagers().includes(manager)) return;
    managers.add(manager);
    const handle = {
      connection: () => manager.connection?.connection,
      wrappers: () => manager._channels,
    };
    const drained = new DrainedConnection(handle, label, channels, context);
    all.push(drained);
    drained.deferClose(manager, true);
  }

  function adoptConnection(connection: Connection, label: string): DrainedConnection | undefined {
    if (othersManagers().some((manager) => manager.connection?.connection === connection))
      return undefined;
    if (!drainedOf(connection))
      all.push(
        new DrainedConnection(
          { connection: () => connection, wrappers: () => [] },
          label,
          channels,
          context,
        ),
      );
    return drainedOf(connection);
  }

  channels.onDelivery = (channel, delivery) =>
    context.isStopping && drainedOf(channel.connection)?.onDelivery(delivery);
  channels.onConsumer = (channel, tag) => drainedOf(channel.connection)?.onConsumer(channel, tag);
  for (const model of loadedExports(/[\\/]amqplib[\\/]lib[\\/](channel|callback)_model\.js$/))
    channels.watchClassOf((model as { Channel: { prototype: object } }).Channel.prototype);

  context.each<Owner>({ has: ['createClient', 'emit'] }, (owner) => owners.push(owner));
  context.each<Owner>({ has: ['createSubscriber'] }, (owner) => owners.push(owner));
  context.each<Manager>(
    { has: ['createChannel', 'isConnected', 'close'], needs: ['_channels'] },
    adoptManager,
  );
  context.each<Wrapper>(
    { has: ['addSetup', 'waitForConnect'], needs: ['_connectionManager'] },
    (wrapper, label) => adoptManager(wrapper._connectionManager, label),
  );
  context.each<Model>(
    { has: ['createConfirmChannel', 'createChannel', 'close'], needs: ['connection'] },
    (model, label) => adoptConnection(model.connection, label)?.deferClose(model, true),
  );
  context.each<Channel>(
    {
      has: ['nackAll', 'prefetch', 'consume'],
      needs: ['connection', 'consumers', 'dispatchMessage'],
    },
    (channel, label) => {
      // One that appears only after the boot may be that of Nest's transport, which a handler has kept.
      if (context.isStopping) return;
      channels.watchClassOf(channel);
      adoptConnection(channel.connection, label);
    },
  );
}

/** amqplib, also under amqp-connection-manager: consumers stop at the signal, their messages are work, and a hook's close is deferred. */
export const amqplib: Integration = { name: 'amqplib', setup: drainConnections };
