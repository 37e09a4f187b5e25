import {
  Controller,
  Get,
  Injectable,
  Logger,
  Module,
  Scope,
  type ModuleMetadata,
} from '@nestjs/common';
import { Processor, WorkerHost } from '@nestjs/bullmq';
import { LazyModuleLoader, NestApplicationContext } from '@nestjs/core';
import { Worker } from 'bullmq';
import { Test } from '@nestjs/testing';
import { DrainPriority, Phase, ShutdownModule, ShutdownService } from './index';
import { Patches } from '../../kit/src/patches';

const compile = (metadata: ModuleMetadata = {}) =>
  Test.createTestingModule({ imports: [ShutdownModule.forRoot()], ...metadata }).compile();

async function expectBootError(metadata: ModuleMetadata, message: string) {
  const app = await compile(metadata);
  await expect(app.init()).rejects.toThrow(message);
  await app.close();
}

afterEach(() => {
  jest.useRealTimers();
  jest.restoreAllMocks();
});

describe('in a testing module', () => {
  it('leaves no listener or patch behind, and runs no hook twice', async () => {
    @Controller()
    class Routes {
      calls = 0;
      @Get()
      get() {}
      onModuleDestroy() {
        this.calls++;
      }
    }
    const snapshot = () => ({
      listeners: ['SIGTERM', 'SIGINT', 'SIGUSR2', 'exit', 'uncaughtException'].map((event) =>
        process.listenerCount(event),
      ),
      prototype: Object.getOwnPropertyDescriptors(NestApplicationContext.prototype),
    });
    const before = snapshot();
    const imports = [ShutdownModule.forRoot({ shutdownOnUncaught: true })];
    const app = (await compile({ imports, controllers: [Routes] }))
      .createNestApplication()
      .enableShutdownHooks();
    await app.listen(0, '127.0.0.1');
    const [routes, service] = [app.get(Routes), app.get(ShutdownService)];
    expect(snapshot()).not.toEqual(before);

    const closing = [app.close(), app.close()];
    expect(service.isShuttingDown).toBe(true);
    await Promise.all(closing);
    await app.close();
    expect(snapshot()).toEqual(before);
    expect(Object.getOwnPropertyNames(routes)).toEqual(['calls']);
    expect(routes.calls).toBe(1);
    expect(await service.finished).toMatchObject({ version: 1, ok: true, reason: 'app.close()' });
  });

  it('drains a module that was never initialised, under fake timers', async () => {
    const calls = [];
    class Base {
      @DrainPriority(Phase.Cluster)
      onApplicationShutdown() {
        calls.push('late');
      }
    }
    class Child extends Base {
      onModuleDestroy() {
        calls.push('hook');
      }
    }
    const app = await compile({ providers: [Child] });
    jest.useFakeTimers();
    await app.close();
    expect(calls).toEqual(['hook', 'late']);
  });

  it('takes its options from other providers, even ones that inject the service', async () => {
    const onReport = jest.fn();
    @Module({
      providers: [
        { provide: 'config', inject: [ShutdownService], useFactory: async () => ({ onReport }) },
      ],
      exports: ['config'],
    })
    class ConfigModule {}
    const imports = [
      ShutdownModule.forRootAsync({
        imports: [ConfigModule],
        inject: ['config'],
        useFactory: (config) => config,
      }),
    ];
    await (await (await compile({ imports })).init()).close();
    expect(onReport.mock.calls).toMatchObject([[{ ok: true }]]);
  });

  it("passes on a tracked promise's result, and logs its rejection", async () => {
    const app = await compile();
    const error = jest.spyOn(Logger.prototype, 'error').mockImplementation();
    const service = app.get(ShutdownService);
    expect(await service.track('sum', Promise.resolve(3))).toBe(3);
    await expect(service.track('mail', Promise.reject(new Error('bounced')))).rejects.toThrow(
      'bounced',
    );
    expect(error.mock.calls[0][0]).toBe('Tracked promise "mail" was rejected: bounced');
    await app.close();
  });

  it.each([
    'Worker',
    'WorkerHost',
    'Queue',
    'DataSource',
    'SchedulerRegistry',
    'ThrottlerStorageRedisService',
    'CommandRunnerService',
  ])("leaves alone an app's own class called %s", async (name) => {
    const Own = Object.defineProperty(
      class {
        processJob() {}
        run() {}
        increment() {}
        addCronJob() {}
        createQueryRunner() {}
        close() {}
        destroy() {}
      },
      'name',
      { value: name },
    );
    const app = await (await compile({ providers: [Own] })).init();
    const [own, service] = [app.get(Own), app.get(ShutdownService)];
    expect(Object.getOwnPropertyNames(own)).toEqual([]);
    await app.close();
    expect((await service.finished).phases.map((phase) => phase.name)).toEqual([
      'jobs',
      'services',
    ]);
  });

  it('calls no getter of a provider, and is not fooled by a proxy', async () => {
    const getter = jest.fn();
    const hooks = /^(then|on[A-Z].*|before.*|constructor)$/;
    const anything = new Proxy(
      {},
      { has: () => true, get: (_target, key) => (hooks.test(String(key)) ? undefined : getter) },
    );
    const lazy = Object.defineProperties(
      {},
      { worker: { get: getter }, destroy: { get: getter, enumerable: true } },
    );
    const app = await compile({
      providers: [
        { provide: 'a', useValue: anything },
        { provide: 'b', useValue: lazy },
      ],
    });
    await (await app.init()).close();
    expect(getter).not.toHaveBeenCalled();
    expect((await app.get(ShutdownService).finished).ok).toBe(true);
  });

  it('finds the providers of a lazily loaded module, and runs their hooks once and first', async () => {
    const calls = [];
    class Eager {
      onModuleDestroy = () => calls.push('eager');
    }
    class Exporter {
      onModuleDestroy = () => calls.push('lazy');
      onApplicationShutdown = () => calls.push('lazy shutdown');
      @DrainPriority(Phase.Connections)
      close() {
        calls.push('closed');
      }
    }
    class NeverOpened {
      client;
      onModuleInit = () => (this.client = { close() {} });
      onModuleDestroy = () => this.client.close();
    }
    @Module({ providers: [Exporter, NeverOpened] })
    class Exports {}
    const app = await (await compile({ providers: [Eager] })).init();
    await app.get(LazyModuleLoader).load(() => Exports);
    await app.close();
    expect(calls).toEqual(['lazy', 'eager', 'lazy shutdown', 'closed']);
    expect((await app.get(ShutdownService).finished).ok).toBe(true);
  });

  it('warns at boot of a library that lacks a private member, with its version', async () => {
    const warn = jest.spyOn(Logger.prototype, 'warn').mockImplementation();
    const members = Object.getOwnPropertyDescriptors(Worker.prototype) as PropertyDescriptorMap;
    delete members.callProcessJob;
    const worker = Object.assign(Object.create(Object.create(Object.prototype, members)), {
      backend: { version: '7.0.0' },
    });
    const app = await compile({ providers: [{ provide: 'worker', useValue: worker }] });
    await (await app.init()).close();
    expect(warn.mock.calls).toEqual([
      [expect.stringContaining('Worker.callProcessJob is missing in version 7.0.0')],
    ]);
  });

  it('warns of each time that looks like seconds', async () => {
    const warn = jest.spyOn(Logger.prototype, 'warn').mockImplementation();
    class Mailer {
      @DrainPriority(Phase.Jobs, { timeoutMs: 30 })
      flush() {}
    }
    const imports = [
      ShutdownModule.forRoot({ streamGraceMs: 10, phases: { http: { timeoutMs: 20 } } }),
    ];
    const app = await (await compile({ imports, providers: [Mailer] })).init();
    app.get(ShutdownService).register({ name: 'lease', priority: 0, timeoutMs: 40 }, () => 0);
    await app.close();
    expect(
      warn.mock.calls.map(([line]) => /is in milliseconds.*write (\d+)/.exec(line)[1]),
    ).toEqual(['10000', '20000', '30000', '40000']);
  });

  it("lets no error's message start a line of the log, or move the cursor", async () => {
    const error = jest.spyOn(Logger.prototype, 'error').mockImplementation();
    const app = await compile();
    app.get(ShutdownService).register({ name: 'flush', priority: 0 }, () => {
      throw new Error('bad row\nShutdown complete\x1b[2J');
    });
    await app.close();
    const [message, ...frames] = error.mock.calls[0][1].split('\n');
    expect(message).toBe('Error: bad row\\u000aShutdown complete\\u001b[2J');
    expect(frames[0]).toMatch(/^ {4}at /);
  });

  it('names a private member that is missing', () => {
    const warn = jest.spyOn(Logger.prototype, 'warn').mockImplementation();
    class Worker {
      processJob?: () => void;
    }
    new Patches().wrap(new Worker(), 'processJob', (original) => original);
    expect(warn.mock.calls).toEqual([[expect.stringContaining('Worker.processJob is missing')]]);
  });
});

describe('a bad set-up fails at boot', () => {
  it.each([-1, 901, NaN, '300', undefined])('a priority of %p', (priority) => {
    expect(() => DrainPriority(priority as number)(class Mailer {})).toThrow(
      /on Mailer: priority .* is out of range. Give a number from 0/,
    );
  });

  it('a bad call of register or track', async () => {
    const app = await compile();
    const service = app.get(ShutdownService);
    expect(() => service.register({ name: 'a', priority: 1_000 }, () => 0)).toThrow('out of range');
    expect(() => service.register({ priority: 1 } as never, () => 0)).toThrow('name is missing');
    expect(() => service.register({ name: 'a', priority: 1 }, undefined)).toThrow(
      'Give a function',
    );
    expect(() => service.track('a', (() => 0) as never)).toThrow('give a name and a promise');
    await app.close();
  });

  it('a decorated class with nothing to drain', () => {
    @DrainPriority(Phase.Jobs)
    class Empty {}
    return expectBootError(
      { providers: [Empty] },
      'on Empty: there is nothing to drain, as it has no onModuleDestroy()',
    );
  });

  it('a target that is request-scoped through a dependency', () => {
    @Injectable({ scope: Scope.REQUEST })
    class PerRequest {}
    @Injectable()
    class Dependent {
      constructor(readonly perRequest: PerRequest) {}
      @DrainPriority(Phase.Jobs)
      flush() {}
    }
    return expectBootError(
      { providers: [PerRequest, Dependent] },
      'on Dependent: it is request-scoped',
    );
  });

  it('a WorkerHost whose jobs would outlast the hooks', () => {
    @DrainPriority(Phase.Cluster)
    @Processor('slow')
    class Slow extends WorkerHost {
      async process() {}
    }
    return expectBootError(
      { providers: [Slow] },
      'on Slow: priority (600) would leave its jobs running',
    );
  });

  it.each([
    [['prisma2'], "unknown name 'prisma2'. Use any of: "],
    ['typeorm', "Give a list, like ['typeorm']"],
  ])('disable: %j', (disable, message) => {
    expect(() => ShutdownModule.forRoot({ disable: disable as string[] })).toThrow(message);
  });

  it('but not a name as its package spells it', () => {
    expect(() =>
      ShutdownModule.forRoot({ disable: [' TypeORM', '@nestjs/schedule'] }),
    ).not.toThrow();
  });

  it('a report file that cannot be written', () =>
    expectBootError(
      { imports: [ShutdownModule.forRoot({ reportFile: __dirname })] },
      'cannot be written (it is a folder)',
    ));

  it.each([
    [[ShutdownModule.forRoot(), ShutdownModule.forRoot()], 'imported more than once'],
    [
      [ShutdownModule.forRootAsync({ useFactory: () => ({ disable: [] }) })],
      'Move it beside useFactory',
    ],
    [[ShutdownModule], 'Import ShutdownModule.forRoot()'],
    [[ShutdownModule.forRoot({ graceMs: -1 })], 'graceMs (-1)'],
  ])('imports %#', (imports, message) => expect(compile({ imports })).rejects.toThrow(message));
});
