import {
  Controller,
  Get,
  Injectable,
  Logger,
  Module,
  Scope,
  type ModuleMetadata,
} from '@nestjs/common';
import { WorkerHost } from '@nestjs/bullmq';
import { NestApplicationContext } from '@nestjs/core';
import { Test } from '@nestjs/testing';
import { DrainPriority, Phase, ShutdownModule, ShutdownService } from './index';
import { Patches } from './support/patches';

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

  it.each(['Worker', 'Queue', 'DataSource', 'SchedulerRegistry'])(
    "leaves alone an app's own class called %s",
    async (name) => {
      const Own = Object.defineProperty(
        class {
          processJob() {}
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
    },
  );

  it('names a seam that is missing', () => {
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
    class Slow extends WorkerHost {
      async process() {}
    }
    return expectBootError(
      { providers: [Slow] },
      'on Slow: priority (600) would leave its jobs running',
    );
  });

  it('a report file that cannot be written', () =>
    expectBootError(
      { imports: [ShutdownModule.forRoot({ reportFile: __dirname })] },
      'cannot be written (it is a folder)',
    ));

  it.each([
    [[ShutdownModule.forRoot(), ShutdownModule.forRoot()], 'imported more than once'],
    [[ShutdownModule], 'Import ShutdownModule.forRoot()'],
    [[ShutdownModule.forRoot({ graceMs: -1 })], 'graceMs (-1)'],
  ])('imports %#', (imports, message) => expect(compile({ imports })).rejects.toThrow(message));
});
