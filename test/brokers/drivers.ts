// How the specs reach each broker from outside, with its own client and none of Nest's.
import { spawn } from 'node:child_process';
import { EventEmitter, once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { freePort } from '../../scripts/free-port.js';
import { answered, unlessFirst } from '../conformance/drivers';
import { PAYLOAD } from '../conformance/roles';
import { installed } from '../support/installed';
import { tempFolder } from '../support/apps';
import { defer } from '../support/cleanup';
import { redis, redisOptions } from '../support/stores';

/** Nest's `Transport`. */
const [TCP, REDIS, NATS, MQTT, GRPC, RMQ, KAFKA] = [0, 1, 2, 3, 4, 5, 6];

type Kind = 'request' | 'event' | 'ping';

const patternsOf = (prefix: string) => ({
  request: `${prefix}-request`,
  event: `${prefix}-event`,
  ping: `${prefix}-ping`,
});

/** A message as Nest's clients write it. */
const packet = (pattern: string, id: string, kind: Kind) =>
  JSON.stringify({ pattern, data: { id, PAYLOAD }, ...(kind === 'request' && { id }) });

const idIn = (text: unknown) => JSON.parse(String(text)).data.id;

/** Asks the broker again and again, for a change that it announces to nobody. */
async function askUntil(isSo: () => Promise<boolean>) {
  for (let tries = 0; tries < 20_000 && !(await isSo()); tries++);
}

export async function rabbitmq({ prefix: queue, through }, options: Record<string, unknown> = {}) {
  const connection = await installed('amqplib').connect(process.env.AMQP_URL, { noDelay: true });
  defer(() => connection.close());
  const channel = await connection.createConfirmChannel();
  await channel.assertQueue(queue, options.queueOptions);
  const { queue: replyTo } = await channel.assertQueue('', { exclusive: true });
  const patterns = patternsOf(queue);
  const [replies, left] = [new Map<string, unknown>(), []];

  async function takeAll(from: string, use: (message) => unknown) {
    for (let message; (message = await channel.get(from, { noAck: true }));) use(message);
  }
  const stored = () => takeAll(queue, ({ content }) => left.push(idIn(content))).then(() => left);
  const isListening = (wanted: boolean) =>
    askUntil(async () => (await channel.checkQueue(queue)).consumerCount > 0 === wanted);

  async function publish(id: string, kind: Kind = 'request') {
    const properties = kind === 'request' ? { replyTo, correlationId: id } : {};
    channel.sendToQueue(queue, Buffer.from(packet(patterns[kind], id, kind)), properties);
    await channel.waitForConfirms();
    return async () => {
      await isListening(false);
      await takeAll(replyTo, ({ properties, content }) =>
        replies.set(properties.correlationId, JSON.parse(String(content)).response),
      );
      if ((await stored()).includes(id)) return replies.has(id) ? undefined : 'returned';
      return kind === 'event' || replies.get(id) === 'done' ? 'acknowledged' : undefined;
    };
  }
  const urls = [await through(process.env.AMQP_URL)];
  const transport = { transport: RMQ, options: { urls, queue, ...options } };
  return { config: { patterns, transport }, isListening, publish, stored };
}

export async function nats({ prefix, through }, options = {}) {
  const connection = await installed('nats').connect({ servers: process.env.NATS_URL });
  defer(() => connection.close());
  const patterns = patternsOf(prefix);
  const [replies, events] = [new Map<string, unknown>(), []];
  connection.subscribe(`${prefix}-reply.*`, {
    callback: (_error, reply) =>
      replies.set(reply.subject.split('.')[1], reply.data.length > 0 && reply.json().response),
  });

  const isListening = (wanted: boolean) =>
    askUntil(async () => {
      // The server answers at once if nobody listens, and the app never does.
      const id = `ping${replies.size}`;
      replies.set(id, true);
      connection.publish(patterns.ping, packet('', id, 'event'), {
        reply: `${prefix}-reply.${id}`,
      });
      await connection.flush();
      return replies.get(id) === wanted;
    });

  async function publish(id: string, kind: Kind = 'request') {
    const reply = kind === 'request' ? `${prefix}-reply.${id}` : undefined;
    connection.publish(patterns[kind], packet(patterns[kind], id, kind), { reply });
    await connection.flush();
    return async () => {
      await connection.flush();
      return kind === 'event' || replies.get(id) === 'done' ? 'acknowledged' : 'refused';
    };
  }
  function collect() {
    connection.subscribe(patterns.event, {
      callback: (_e, one) => events.push(one.json().data.id),
    });
    return connection.flush();
  }
  const servers = [await through(process.env.NATS_URL)];
  const transport = { transport: NATS, options: { servers, queue: 'group', ...options } };
  const stored = () => connection.flush().then(() => events);
  return { config: { patterns, transport }, isListening, publish, collect, stored };
}

export async function mqtt({ prefix, through }, options = {}, { shared = true } = {}) {
  const client = await installed('mqtt').connectAsync(process.env.MQTT_URL, { protocolVersion: 5 });
  defer(() => client.endAsync(true));
  client.stream.setNoDelay(true);
  const topics = patternsOf(prefix);
  const [replies, events] = [new Map<string, unknown>(), []];
  client.on('message', (topic, text) => {
    const { id, response, data } = JSON.parse(String(text));
    if (topic === topics.event) events.push(data.id);
    else replies.set(id, response);
  });
  await client.subscribeAsync(`${topics.request}/reply`);

  const NO_SUBSCRIBERS = 16;
  let isHeard = false;
  client.on('packetreceive', ({ cmd, reasonCode }) => {
    if (cmd === 'puback') isHeard = reasonCode !== NO_SUBSCRIBERS;
  });
  const roundTrip = () => client.publishAsync(topics.ping, packet('', '', 'event'), { qos: 1 });
  const isListening = (wanted: boolean) =>
    askUntil(() => roundTrip().then(() => isHeard === wanted));

  async function publish(id: string, kind: Kind = 'request') {
    await client.publishAsync(topics[kind], packet(topics[kind], id, kind), { qos: 1 });
    return async () => {
      await roundTrip();
      return kind === 'event' || replies.get(id) === 'done' ? 'acknowledged' : 'refused';
    };
  }
  const patterns = Object.fromEntries(
    Object.entries(topics).map(([kind, topic]) => [kind, shared ? `$share/g/${topic}` : topic]),
  );
  const url = await through(process.env.MQTT_URL);
  const transport = { transport: MQTT, options: { url, subscribeOptions: { qos: 1 }, ...options } };
  const collect = () => client.subscribeAsync(topics.event);
  const stored = () => roundTrip().then(() => events);
  return { config: { patterns, transport }, isListening, publish, collect, stored };
}

/** Each test has a mock cluster of its own, since Kafka's clients find their way round a relay. */
async function mockCluster() {
  const args = ['-b', '127.0.0.1:1', '-X', 'test.mock.num.brokers=1', '-P', '-t', 'unused'];
  const kcat = spawn(process.env.KCAT, args, { stdio: ['pipe', 'ignore', 'pipe'] });
  defer(() => kcat.kill('SIGKILL'));
  const become = { stopped: () => kcat.kill('SIGKILL'), frozen: () => kcat.kill('SIGSTOP') };
  for await (const line of createInterface(kcat.stderr)) {
    const [, address] = /replaced with (\S+)/.exec(line) ?? [];
    if (address) return { brokers: [address], server: { become, closed: async () => [] } };
  }
  throw new Error('kcat did not start its mock cluster');
}

export async function kafka({ prefix }, options = {}) {
  const { brokers, server } = await mockCluster();
  const client = new (installed('kafkajs').Kafka)({ brokers, logLevel: 0 });
  const [producer, admin] = [client.producer(), client.admin()];
  // Sockets that are cut need no answer from a cluster that may be frozen.
  defer(() => (server.become.stopped(), Promise.all([producer.disconnect(), admin.disconnect()])));
  await Promise.all([producer.connect(), admin.connect()]);
  const patterns = patternsOf(prefix);
  const replyTopic = `${patterns.request}.reply`;
  const sum = (partitions) =>
    partitions.reduce((total, { offset }) => total + Math.max(0, Number(offset)), 0);
  const written = async (topic: string) => sum(await admin.fetchTopicOffsets(topic));
  const committed = async (topic: string) =>
    (await admin.fetchOffsets({ groupId: 'group-server', topics: [topic] }))[0].partitions;

  async function publish(id: string, kind: Kind = 'request', partition = 0) {
    const headers = { kafka_correlationId: id, kafka_replyTopic: replyTopic };
    const value = JSON.stringify({ id, PAYLOAD });
    const topic = patterns[kind];
    const messages = [{ partition, value, headers: kind === 'request' ? headers : {} }];
    const [{ baseOffset }] = await producer.send({ topic, messages });
    return async () => {
      const all = await committed(topic);
      if (kind === 'request' && (await written(replyTopic)) !== sum(all)) return undefined;
      const { offset } = all.find((one) => one.partition === partition);
      return Number(offset) > Number(baseOffset) ? 'acknowledged' : 'returned';
    };
  }

  async function stored() {
    const count = await written(patterns.event);
    const [consumer, ids, all] = [
      client.consumer({ groupId: 'spec', maxWaitTimeInMs: 100 }),
      [],
      new EventEmitter(),
    ];
    if (count === 0) return ids;
    await consumer.subscribe({ topic: patterns.event, fromBeginning: true });
    const eachMessage = async ({ message }) =>
      void (ids.push(JSON.parse(message.value).id) === count && all.emit('read'));
    await Promise.all([once(all, 'read'), consumer.run({ eachMessage })]);
    await consumer.disconnect();
    return ids;
  }
  const transport = {
    transport: KAFKA,
    options: {
      client: { brokers },
      consumer: { groupId: 'group', maxWaitTimeInMs: 100 },
      subscribe: { fromBeginning: true },
      ...options,
    },
  };
  return { config: { patterns, transport }, server, publish, stored };
}

const PROTO = `syntax = "proto3";
package shop;
message Piece { string id = 1; string PAYLOAD = 2; }
service Orders {
  rpc One(Piece) returns (Piece);
  rpc Download(Piece) returns (stream Piece);
  rpc Upload(stream Piece) returns (Piece);
  rpc RawUpload(stream Piece) returns (Piece);
  rpc Chat(stream Piece) returns (stream Piece);
}`;

export async function grpc(_tools, options = {}) {
  const [protoPath, url] = [join(tempFolder(), 'shop.proto'), `127.0.0.1:${await freePort()}`];
  writeFileSync(protoPath, PROTO);
  const { credentials, loadPackageDefinition } = installed('@grpc/grpc-js');
  const { shop } = loadPackageDefinition(installed('@grpc/proto-loader').loadSync(protoPath));
  const client = new shop.Orders(url, credentials.createInsecure(), {
    'grpc.enable_http_proxy': 0,
  });
  defer(() => client.close());
  const ask = (id: string) =>
    new Promise((resolve) => client.One({ id, PAYLOAD }, (_error, reply) => resolve(reply?.id)));
  const transport = { transport: GRPC, options: { url, package: 'shop', protoPath, ...options } };
  return {
    config: { app: 'grpc', transport },
    client,
    ask,
    send: (_app, id: string) => unlessFirst(id, answered(ask(id))),
  };
}

export async function redisChannel({ prefix, through }) {
  const [patterns, subscriber, events] = [patternsOf(prefix), redis(), []];
  await subscriber.on('message', (_to, text) => events.push(idIn(text))).subscribe(patterns.event);
  const options = redisOptions(await through(process.env.REDIS_URL));
  const stored = () => subscriber.ping().then(() => events);
  return { config: { patterns, transport: { transport: REDIS, options } }, stored };
}

export async function tcpServer({ prefix, through }) {
  const streams: Promise<string>[] = [];
  const server = createServer((socket) => {
    let text = '';
    socket.on('data', (bytes) => (text += bytes)).on('error', () => undefined);
    streams.push(new Promise((resolve) => socket.on('close', () => resolve(text))));
  });
  const port = await freePort();
  await once(server.listen(port, '127.0.0.1'), 'listening');
  defer(() => void server.close());
  const url = new URL(await through(`tcp://127.0.0.1:${port}`));
  const transport = { transport: TCP, options: { host: url.hostname, port: Number(url.port) } };
  const stored = async () => (await Promise.all(streams)).join().match(/(?<="id":")\w+/g) ?? [];
  return { config: { patterns: patternsOf(prefix), transport }, stored };
}

/** A subject of the conformance specs, in the fixture's app of this name. */
export function subjectOf(app: string, connect, config = {}) {
  return {
    fixture: 'brokers',
    builtIn: 'microservices',
    hasServer: true,
    async setUp(tools) {
      const driver = await connect(tools);
      if (app !== 'transport') await driver.collect?.();
      return {
        // To subscribe and to unsubscribe both take a round trip that nothing waits for.
        async send(_app, id: string) {
          await driver.isListening?.(id !== 'second');
          return driver.publish(id);
        },
        ...driver,
        config: { app, ...driver.config, ...config },
      };
    },
  };
}
