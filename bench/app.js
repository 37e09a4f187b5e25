// A minimal app, stock or with ShutdownModule. Decorators are applied by hand, as this is plain JS.
import 'reflect-metadata';
import { setTimeout as sleep } from 'node:timers/promises';
import { Controller, Get, Module, Res } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { catalogueModule } from './catalogue.js';
import { pendingCalls } from './pending-calls.js';

const config = JSON.parse(process.argv[2]);
const drain = config.drain && (await import('nestjs-drain'));
const importedAt = performance.now();
const root = {
  imports: drain ? [drain.ShutdownModule.forRoot(config.options)] : [],
  controllers: [],
  providers: [],
};
let done = 0;

class Hello {
  async get() {
    done++;
    return 'hello';
  }
}
if (config.abandons) {
  // Every third request is answered by hand, and its handler never settles.
  Hello.prototype.get = (response) => {
    response.send('hello');
    return ++done % 3 === 0 ? new Promise(() => undefined) : undefined;
  };
  Res()(Hello.prototype, 'get', 0);
}
Get()(Hello.prototype, 'get', Object.getOwnPropertyDescriptor(Hello.prototype, 'get'));
Controller()(Hello);
if (config.catalogue) root.imports.push(catalogueModule(() => done++));
else root.controllers.push(Hello);
if (config.pending) root.providers.push(pendingCalls(config.pending, drain));

for (let index = 0; index < (config.providers ?? 0); index++) {
  root.providers.push({
    provide: `provider ${index}`,
    useClass: class {
      async work() {}
      onModuleDestroy() {}
    },
  });
}

if (config.queue) {
  const { BullModule, Processor, WorkerHost } = await import('@nestjs/bullmq');
  class Jobs extends WorkerHost {
    async process(job) {
      if (job.data.ids)
        await app.get(drain.ResumableJobs).forEach(job, job.data.ids, () => undefined);
      done++;
    }
  }
  Processor(config.queue, { concurrency: 10 })(Jobs);
  root.providers.push(Jobs);
  root.imports.push(
    BullModule.forRoot({ connection: { url: process.env.REDIS_URL }, prefix: config.prefix }),
    BullModule.registerQueue({ name: config.queue }),
  );
}

if (config.gateway) {
  const { WebSocketGateway } = await import('@nestjs/websockets');
  class Gateway {
    async handleDisconnect() {}
  }
  WebSocketGateway()(Gateway);
  root.providers.push(Gateway);
}

class Root {}
Module(root)(Root);
const adapter =
  config.adapter === 'fastify'
    ? [new (await import('@nestjs/platform-fastify')).FastifyAdapter()]
    : [];
const app = await NestFactory.create(Root, ...adapter);
app.enableShutdownHooks();
await app.listen(0, '127.0.0.1');

let asked = 0;
process.on('SIGWINCH', async () => {
  // What a collection has found dead is let go a turn later.
  for (let round = 0; config.collect && round < 3; round++)
    await sleep(300).then(() => globalThis.gc());
  const { user, system } = process.cpuUsage();
  console.log(
    'answer',
    ++asked,
    JSON.stringify({
      done,
      cpuS: (user + system) / 1e6,
      heap: process.memoryUsage().heapUsed,
    }),
  );
});
const buildMs = performance.now() - importedAt;
const { port } = app.getHttpServer().address();
console.log('ready', JSON.stringify({ port, buildMs }));
