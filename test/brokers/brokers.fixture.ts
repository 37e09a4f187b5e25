// Each broker's transport and client, in its role. `config.app` chooses one.
import { Controller, Inject, Injectable, UseInterceptors } from '@nestjs/common';
import {
  Client,
  ClientProxyFactory,
  ClientsModule,
  Ctx,
  EventPattern,
  GrpcMethod,
  GrpcStreamCall,
  GrpcStreamMethod,
  MessagePattern,
  Payload,
} from '@nestjs/microservices';
import { DrainPriority, Phase } from 'nestjs-drain';
import { concat, concatMap, defer, interval, lastValueFrom, map, of, Subject, toArray } from 'rxjs';
import { boot, optionsOf, say } from '../fixtures/harness.js';
import { resource, source, orDeaf } from '../fixtures/roles.js';

const config = optionsOf('app', 'madeBy', 'patterns', 'transport');

async function acknowledge(context) {
  const { noAck, run } = config.transport.options;
  if (noAck === false) context.getChannelRef().ack(context.getMessage());
  if (run?.autoCommit !== false) return;
  const offset = String(Number(context.getMessage().offset) + 1);
  const place = { topic: context.getTopic(), partition: context.getPartition() };
  await context.getConsumer().commitOffsets([{ ...place, offset }]);
}

const transport = () =>
  source(async (given) => {
    const work = orDeaf(given);
    const { request, event, ping } = config.patterns;
    @Controller()
    class Handlers {
      @MessagePattern(request)
      @UseInterceptors({ intercept: (_context, next) => next.handle() })
      async request(@Payload() { id }, @Ctx() context) {
        const result = await work(id);
        await acknowledge(context);
        return result;
      }

      @EventPattern(event)
      async event(@Payload() { id }, @Ctx() context) {
        await work(id);
        await acknowledge(context);
      }

      @EventPattern(ping)
      ping() {
        say('ping');
      }
    }
    return { controllers: [Handlers], transport: config.transport };
  });

const grpc = () =>
  source(async (given) => {
    const work = orDeaf(given);
    const answer = async ({ id }) => ({ id: await work(id) });
    @Controller()
    class Orders {
      @GrpcMethod('Orders', 'One')
      one(request) {
        return answer(request);
      }

      @GrpcMethod('Orders', 'Download')
      download(request) {
        const endless = interval(20).pipe(map(() => ({ id: 'more' })));
        return concat(
          of({ id: 'begun' }),
          request.id === 'endless' ? endless : defer(() => answer(request)),
        );
      }

      @GrpcStreamMethod('Orders', 'Upload')
      upload(requests) {
        return requests.pipe(
          concatMap(answer),
          toArray(),
          map((all: unknown[]) => ({ id: `${all.length} done` })),
        );
      }

      @GrpcStreamMethod('Orders', 'Chat')
      chat(requests) {
        // As in Nest's manual, with no callback for an error.
        const replies = new Subject();
        requests
          .pipe(concatMap(answer))
          .subscribe({ next: (reply) => replies.next(reply), complete: () => replies.complete() });
        return replies;
      }

      @GrpcStreamCall('Orders', 'RawUpload')
      rawUpload(call, respond) {
        let count = 0;
        call.on('data', ({ id }) => (count++, say(`at ${id}`)));
        call.on('end', () => respond(null, { id: `${count} done` }));
      }
    }
    return { controllers: [Orders], transport: config.transport };
  });

const client = () =>
  resource({
    imports: [ClientsModule.register([{ name: 'BUS', ...config.transport }])],
    find: (app) => app.get('BUS', { strict: false }),
    write: (bus, id) => lastValueFrom(bus.emit(config.patterns.event, { id }), { defaultValue: 0 }),
  });

/** A hook emits on a client that has never connected, and awaits nothing. `config.madeBy` says whose it is. */
function unawaitedEvents() {
  const emitAll = (bus) => {
    for (let count = 0; count < 20; count++) bus.emit(config.patterns.event, { id: `e${count}` });
  };
  @Injectable()
  class ByModule {
    constructor(@Inject('BUS') private readonly bus) {}
    onModuleDestroy = () => emitAll(this.bus);
  }
  class ByDecorator {
    @Client(config.transport) bus;
    onModuleDestroy = () => emitAll(this.bus);
  }
  class NeverClosed {
    bus = ClientProxyFactory.create(config.transport);
    onApplicationShutdown = () => emitAll(this.bus);
  }
  class ClosedByADrain {
    bus = ClientProxyFactory.create(config.transport);
    @DrainPriority(Phase.Sockets)
    async close() {
      emitAll(this.bus);
      await this.bus.close();
    }
  }
  return boot({
    imports: [ClientsModule.register([{ name: 'BUS', ...config.transport }])],
    providers: [{ ByModule, ByDecorator, NeverClosed, ClosedByADrain }[config.madeBy]],
  });
}

void { transport, grpc, client, unawaitedEvents }[config.app]();
