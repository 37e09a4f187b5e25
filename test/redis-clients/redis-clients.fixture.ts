// Redis clients that are blocked, subscribed, shared, in a cluster, or given to Socket.io.
import { IoAdapter } from '@nestjs/platform-socket.io';
import { WebSocketGateway } from '@nestjs/websockets';
import { createAdapter } from '@socket.io/redis-adapter';
import { createAdapter as createStreamsAdapter } from '@socket.io/redis-streams-adapter';
import { Cluster, Redis } from 'ioredis';
import { createClient, createCluster } from 'redis';
import {
  boot,
  create,
  optionsOf,
  REDIS,
  REDIS_PREFIX,
  REDIS_URL,
  rootModule,
  run,
  say,
} from '../fixtures/harness.js';

const config = optionsOf('client', 'closes', 'readsLater', 'scenario', 'streams', 'subscribes');

const ignore = () => undefined;
const connect = {
  ioredis: async () => new Redis(REDIS_URL).on('error', ignore),
  'node-redis': () => createClient({ url: REDIS_URL }).on('error', ignore).connect(),
  // The cluster's one node is reached through the spec's relay.
  cluster: async () => new Cluster([REDIS], { natMap: () => REDIS }).on('error', ignore),
  'node-redis cluster': () =>
    createCluster({ rootNodes: [{ url: REDIS_URL }], nodeAddressMap: () => REDIS })
      .on('error', ignore)
      .connect(),
}[config.client];

const scenarios = {
  async blocked() {
    class Reader {
      client;
      reading: Promise<unknown>;
      async onModuleInit() {
        this.client = await connect();
        await this.client.ping();
        if (!config.readsLater) this.read();
      }

      read() {
        const [key, { client }] = [`${REDIS_PREFIX}:nothing`, this];
        const read = config.subscribes
          ? client.subscribe(key, ignore)
          : (client.brpop ?? client.brPop).call(client, key, 0);
        this.reading = config.closes ? read.catch(ignore) : read;
      }

      async onModuleDestroy() {
        if (!config.closes) return;
        await (config.readsLater || config.subscribes
          ? this.client.quit()
          : (this.client.destroy ?? this.client.disconnect).call(this.client));
        await this.reading;
        say('stopped reading');
      }
    }
    const app = await boot({ providers: [Reader] });
    if (config.readsLater) app.get(Reader).read();
  },

  /** Loops that never stop, on a client that nobody closes and that another client holds. */
  async busy() {
    class Cache extends Redis {
      readonly counters = new Redis(REDIS_URL);
      constructor() {
        super(REDIS_URL);
      }

      onModuleInit() {
        setInterval(() => void this.ping(), 1);
        void (async () => {
          for (;;) await this.ping().catch(ignore);
        })();
      }

      async onModuleDestroy() {
        await this.counters.quit();
      }

      async onApplicationShutdown() {
        say(`counters answer ${await this.counters.ping()}`);
      }
    }
    await boot({ providers: [Cache] });
  },

  /** A hook begins two writes in a row, and then cuts the client. */
  async lastWrites() {
    const client = await connect();
    const write = (name: string) => client.set(`${REDIS_PREFIX}:${name}`, '1');
    await write('boot');
    function onModuleDestroy() {
      write('held')
        .then(() => write('last'))
        .then(() => say('wrote last'), ignore);
      return (client.destroy ?? client.disconnect).call(client);
    }
    await boot({ providers: [{ provide: 'cache', useValue: { client, onModuleDestroy } }] });
  },

  async adapter() {
    const [pub, sub] = [await connect(), config.streams ? undefined : await connect()];
    await pub.ping();
    @WebSocketGateway()
    class Gateway {
      server;
      afterInit(server) {
        this.server = server;
      }

      onModuleDestroy() {
        this.server.emit('goodbye');
      }
    }
    class RedisIoAdapter extends IoAdapter {
      createIOServer(port, options) {
        const adapter = sub
          ? createAdapter(pub, sub, { key: REDIS_PREFIX })
          : createStreamsAdapter(pub, { streamName: REDIS_PREFIX, blockTimeInMs: 200 });
        return super.createIOServer(port, options).adapter(adapter);
      }
    }
    const app = await create(rootModule({ providers: [Gateway] }));
    await run(app.useWebSocketAdapter(new RedisIoAdapter(app)));
    // Answered after the adapter's own subscriptions.
    await sub?.subscribe(`${REDIS_PREFIX}:last`, ignore);
    say('subscribed');
  },
};

void scenarios[config.scenario]();
