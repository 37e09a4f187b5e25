import { once } from 'node:events';
import { ClientProxyFactory, Transport } from '@nestjs/microservices';
import { firstValueFrom } from 'rxjs';
import { WebSocket } from 'ws';
import { freePort } from '../../scripts/free-port.js';
import { ADAPTERS } from '../support/apps';
import { defer } from '../support/cleanup';
import { next, socketClient } from '../support/sockets';
import { redis, redisOptions } from '../support/stores';
import { answered, post, unlessFirst } from './drivers';
import { describeSource, PAYLOAD } from './roles';

const express = { adapter: 'express' };

for (const adapter of ADAPTERS) {
  describeSource(adapter, {
    builtIn: adapter,
    inPlan: 'HTTP requests',
    named: /^POST \/work\/:id$/,
    late: 'refused',
    setUp: async () => ({ config: { adapter }, send: post }),
  });
}

describeSource('socket.io', {
  builtIn: 'socket.io',
  inPlan: 'socket handlers',
  named: /^Gateway.work$/,
  late: 'refused',
  setUp: async () => ({
    config: express,
    send(app, id) {
      const client = socketClient(app.url, { reconnection: false, transports: ['websocket'] });
      const ends = ['connect_error', 'disconnect'].map((event) => next(client, event));
      return unlessFirst(
        id,
        answered(Promise.race([client.emitWithAck('work', { id, PAYLOAD }), ...ends])),
      );
    },
  }),
});

describeSource('ws', {
  builtIn: 'ws',
  inPlan: 'socket handlers',
  named: /^Gateway.work$/,
  late: 'refused',
  setUp: async () => ({
    config: express,
    send(app, id) {
      const client = new WebSocket(app.url.replace('http', 'ws'));
      defer(() => client.on('error', () => undefined).terminate());
      client.on('open', () =>
        client.send(JSON.stringify({ event: 'work', data: { id, PAYLOAD } })),
      );
      const reply = once(client, 'message').then(([text]) => JSON.parse(text));
      return unlessFirst(id, answered(Promise.race([reply, once(client, 'close')])));
    },
  }),
});

function clientOf(transport) {
  const client = ClientProxyFactory.create(transport);
  defer(() => client.close());
  return client;
}

describeSource('TCP microservice', {
  builtIn: 'microservices',
  inPlan: 'ServerTCP handlers',
  named: /\.work$/,
  late: 'refused',
  stopsAfter: 'after Http',
  async setUp({ prefix }) {
    const transport = {
      transport: Transport.TCP,
      options: { host: '127.0.0.1', port: await freePort() },
    };
    // Each on a connection of its own, since one that is open is still served.
    return {
      config: { ...express, transport },
      send: (_app, id) =>
        unlessFirst(
          id,
          answered(firstValueFrom(clientOf(transport).send(`${prefix}.work`, { id, PAYLOAD }))),
        ),
    };
  },
});

describeSource('Redis microservice', {
  builtIn: 'microservices',
  inPlan: 'ServerRedis handlers',
  named: /\.work$/,
  late: 'refused',
  stopsAfter: 'after Http',
  hasServer: true,
  async setUp({ prefix, through }) {
    const at = (url: string) => ({ transport: Transport.REDIS, options: redisOptions(url) });
    const [pattern, publisher, subscriber] = [`${prefix}.work`, redis(), redis()];
    const replies = [];
    await subscriber
      .on('message', (_channel, text) => replies.push(JSON.parse(text)))
      .subscribe(`${pattern}.reply`);
    return {
      config: { ...express, transport: at(await through(process.env.REDIS_URL)) },
      async send(_app, id) {
        // Subscribing and unsubscribing both take a round trip that nothing waits for.
        const listeners = async () => (await publisher.pubsub('NUMSUB', pattern))[1];
        const isAsWanted = async () => (await listeners()) === (id === 'first' ? 1 : 0);
        for (let tries = 0; tries < 20_000 && !(await isAsWanted()); tries++);
        await publisher.publish(pattern, JSON.stringify({ pattern, id, data: { id, PAYLOAD } }));
        return async () => {
          await subscriber.ping();
          return replies.some((reply) => reply.id === id && reply.response === 'done')
            ? 'acknowledged'
            : 'refused';
        };
      },
    };
  },
});
