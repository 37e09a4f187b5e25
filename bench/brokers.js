// @ts-check
// Two instances of a microservice restart in turn under steady traffic, on real brokers.
import { writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { freePort } from '../scripts/free-port.js';
import { withPackage } from '../scripts/installs.js';
import { installProject } from '../scripts/integration-project.js';
import { folderNamed } from '../scripts/needs.js';
import { Services } from '../scripts/services.js';
import { benchApp, result } from './support.js';

const RESTARTS = 20;
const SEND_EVERY_MS = 10;
const MAX_MESSAGES = 50_000;
const WORK_MS = 200;
const ANSWER_CAP_MS = 10_000;
/** Nest's `Transport`. */
const [NATS, GRPC, RMQ] = [2, 4, 5];

/**
 * @typedef {{ folder: string, main: string, load: NodeJS.Require, services: Services }} Project
 * @typedef {object} Broker
 * @property {(slot: number) => { transport: number, options: object }} transportOf
 * @property {(id: number) => Promise<boolean>} ask Resolves to whether it got a good answer.
 * @property {() => unknown} close
 */

/** @type {(pattern: string, id: number) => string} */
const packet = (pattern, id) => JSON.stringify({ pattern, id: String(id), data: { id } });

/** @type {Record<string, (project: Project) => Promise<Broker>>} */
const BROKERS = {
  async RabbitMQ({ load, services }) {
    const url = await services.rabbitmq();
    const connection = await load('amqplib').connect(url);
    const channel = await connection.createChannel();
    await channel.assertQueue('work');
    const { queue: replyTo } = await channel.assertQueue('', { exclusive: true });
    /** @type {Map<string, (isGood: boolean) => void>} */
    const waiting = new Map();
    /** @param {{ content: Buffer, properties: { correlationId: string } }} reply */
    const onReply = ({ content, properties }) =>
      waiting.get(properties.correlationId)?.(!JSON.parse(String(content)).err);
    await channel.consume(replyTo, onReply, { noAck: true });
    const options = { urls: [url], queue: 'work', noAck: false, prefetchCount: 50 };
    return {
      transportOf: () => ({ transport: RMQ, options }),
      ask: (id) =>
        new Promise((resolve) => {
          waiting.set(String(id), resolve);
          channel.sendToQueue('work', Buffer.from(packet('work', id)), {
            replyTo,
            correlationId: String(id),
          });
        }),
      close: () => connection.close(),
    };
  },

  async NATS({ load, services }) {
    const servers = [await services.nats()];
    const connection = await load('nats').connect({ servers });
    return {
      transportOf: () => ({ transport: NATS, options: { servers, queue: 'group' } }),
      ask: (id) =>
        connection.request('work', packet('work', id), { timeout: ANSWER_CAP_MS }).then(
          (/** @type {{ json(): { err?: unknown } }} */ reply) => !reply.json().err,
          () => false,
        ),
      close: () => connection.close(),
    };
  },

  async gRPC({ load, folder }) {
    const protoPath = join(folder, 'shop.proto');
    writeFileSync(
      protoPath,
      'syntax = "proto3"; package shop; message Id { int32 id = 1; } service Orders { rpc One(Id) returns (Id); }',
    );
    const urls = [`127.0.0.1:${await freePort()}`, `127.0.0.1:${await freePort()}`];
    const { credentials, loadPackageDefinition } = load('@grpc/grpc-js');
    const { shop } = loadPackageDefinition(load('@grpc/proto-loader').loadSync(protoPath));
    const client = new shop.Orders(`ipv4:${urls.join()}`, credentials.createInsecure(), {
      'grpc.service_config': '{"loadBalancingConfig":[{"round_robin":{}}]}',
      'grpc.initial_reconnect_backoff_ms': 100,
      'grpc.max_reconnect_backoff_ms': 100,
      'grpc.enable_http_proxy': 0,
    });
    return {
      transportOf: (slot) => ({
        transport: GRPC,
        options: { url: urls[slot], package: 'shop', protoPath },
      }),
      ask: (id) =>
        new Promise((resolve) =>
          client.One({ id }, (/** @type {unknown} */ error) => resolve(!error)),
        ),
      close: () => client.close(),
    };
  },
};

/**
 * Stock Nest gets its `gracefulShutdown`, and the module does not.
 *
 * @param {Project} project
 * @param {Broker} broker
 * @param {boolean} drain
 */
async function restartInTurn({ main }, broker, drain) {
  /** @param {number} slot */
  const start = (slot) => {
    const { transport, options } = broker.transportOf(slot);
    const own = { transport, options: { ...options, gracefulShutdown: !drain } };
    return benchApp({ main, drain, pattern: 'work', workMs: WORK_MS, transport: own });
  };
  const apps = [await start(0), await start(1)];
  /** @type {Promise<boolean>[]} */
  const answers = [];
  const send = () =>
    Promise.race([broker.ask(answers.length + 1), sleep(ANSWER_CAP_MS, false, { ref: false })]);
  const traffic = setInterval(
    () => answers.length < MAX_MESSAGES && answers.push(send()),
    SEND_EVERY_MS,
  );
  const exits = [];
  try {
    for (let restart = 0; restart < RESTARTS; restart++) {
      const slot = restart % 2;
      await Promise.all(apps.map((app) => app.waitForOutput('done ')));
      await sleep(13 * restart);
      exits.push(await apps[slot].stop());
      apps[slot] = await start(slot);
    }
  } finally {
    clearInterval(traffic);
    await Promise.all(answers);
    exits.push(...(await Promise.all(apps.map((app) => app.kill()))));
  }
  const done = exits.flatMap(({ output }) => output.match(/(?<=^done )\d+$/gm) ?? []);
  return {
    sent: answers.length,
    lost: answers.length - new Set(done).size,
    repeated: done.length - new Set(done).size,
    unanswered: (await Promise.all(answers)).filter((isGood) => !isGood).length,
  };
}

/** @param {(project: Project) => Promise<void>} use */
function inProject(use) {
  return withPackage(async (parent, tarball) => {
    const folders = [folderNamed('brokers')];
    const { project: folder } = await installProject({
      parent,
      tarball,
      install: 'newest',
      folders,
    });
    const main = join(folder, 'fixtures/broker-bench.js');
    const services = new Services();
    await use({ folder, main, load: createRequire(main), services }).finally(() => services.stop());
  });
}

export const brokers = () =>
  inProject(async (project) => {
    for (const [name, connect] of Object.entries(BROKERS)) {
      for (const drain of [true, false]) {
        const broker = await connect(project);
        const counts = await restartInTurn(project, broker, drain).finally(broker.close);
        await project.services.stop();
        const isClean = counts.lost + counts.repeated + counts.unanswered === 0;
        const target = drain ? 'none lost, repeated or unanswered' : undefined;
        result(
          `${name}, ${drain ? 'nestjs-drain' : 'stock'}`,
          JSON.stringify(counts),
          target,
          isClean,
        );
      }
    }
  });
