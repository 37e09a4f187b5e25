import { Test } from '@nestjs/testing';
import { Phase, ShutdownModule, ShutdownService } from '../index';

class Queue {
  isOpen = true;
  poll() {}
  async end() {
    this.isOpen = false;
  }
}

async function boot(integrations, providers = []) {
  const imports = [ShutdownModule.forRoot({ integrations })];
  const app = await Test.createTestingModule({
    imports,
    providers: [Queue, ...providers],
  }).compile();
  await app.init().catch(async (error) => {
    await app.close();
    throw error;
  });
  return app;
}

const withSetup = (setup) => [{ name: 'mine', setup }];
const close = () => undefined;

it.each([
  ['pgBoss', 'Give a list'],
  [[undefined], 'integrations[0] cannot be undefined'],
  [[class Mine {}], 'Give an object with a name and a setup function'],
  [[{ name: 'mine' }], 'the mine integration has no setup function'],
  [[...withSetup(close), ...withSetup(close)], 'the mine integration is listed twice'],
  [[{ name: 'BullMQ', setup: close }], 'has the name of a built-in one'],
  [
    withSetup(async () => Promise.reject(new Error('late'))),
    'mine integration failed: setup returned a promise',
  ],
  [withSetup(() => JSON.parse('{')), 'the mine integration failed: Expected property name'],
  [withSetup((context) => context.each({ has: [] }, close)), 'context.each: has cannot be []'],
  [withSetup((context) => context.each({ is: Queue }, close)), 'unknown member "is"'],
  [withSetup((context) => context.source({ close })), 'context.source: name cannot be undefined'],
  [
    withSetup((context) => context.source({ name: 'a', stopsAt: 'jobs' })),
    "Give 'signal' or 'intake'",
  ],
  [withSetup((context) => context.resource({ name: 'a', phase: 900 })), 'phase cannot be 900'],
  [
    withSetup((context) =>
      context.resource({ name: 'a', phase: 'database', replaces: [[{}, 'end']] }),
    ),
    'replaces cannot be',
  ],
  [withSetup((context) => context.sink({ name: 'a' })), 'flush cannot be undefined'],
  [
    withSetup((context) => context.each({ has: ['poll'] }, (queue) => queue.missing())),
    /^ShutdownModule: the mine integration failed: queue.missing is not a function$/,
  ],
])('a bad integration fails the boot with its name and the cause (%#)', async (given, message) => {
  await expect(boot(given)).rejects.toThrow(message);
});

it('refuses integrations that come from the factory', async () => {
  const imports = [ShutdownModule.forRootAsync({ useFactory: () => ({ integrations: [] }) })];
  await expect(Test.createTestingModule({ imports }).compile()).rejects.toThrow(
    'beside useFactory',
  );
});

it('stops, awaits, closes and flushes what an integration declares, each at its moment', async () => {
  const events = [];
  const note = (event: string) => () => void events.push(event);
  let work;
  class Tracker {
    name = 'tracker';
    private readonly event = 'flushed';
    flush() {
      events.push(this.event);
    }
  }
  const setup = (context) =>
    context.each({ has: ['poll', 'end'] }, (queue, label) => {
      events.push(`found ${label}`);
      work = context.source({ name: 'jobs', stop: note('stopped'), close: note('source closed') });
      context.source({ name: 'topics', stopsAt: 'intake', stop: note('stopped at Intake') });
      context.sink(new Tracker());
      context.resource({
        name: label,
        phase: 'database',
        replaces: [[queue, 'end']],
        close: () => queue.end().then(note('closed')),
      });
    });
  const hook = {
    provide: 'hook',
    inject: [Queue],
    useFactory: (queue: Queue) => ({
      onModuleDestroy: () => queue.end().then(() => events.push(`hook, open: ${queue.isOpen}`)),
    }),
  };
  const app = await boot(withSetup(setup), [hook]);
  const shutdown = app.get(ShutdownService);
  shutdown.register({ name: 'early', priority: 0 }, note('before Intake'));
  void work.run({ name: 'a job' }, async (signal: AbortSignal) => {
    await new Promise((resolve) =>
      shutdown.register({ name: 'go', priority: Phase.Http }, resolve),
    );
    for (let turn = 0; turn < 50; turn++) await new Promise(setImmediate);
    events.push(`job done, aborted: ${signal.aborted}`);
  });
  await app.close();

  expect(events).toEqual([
    'found Queue',
    'stopped',
    'before Intake',
    'stopped at Intake',
    'job done, aborted: false',
    'hook, open: true',
    'source closed',
    'flushed',
    'closed',
  ]);
  expect([(await shutdown.finished).ok, app.get(Queue).isOpen]).toEqual([true, false]);
});

it('does not close a resource again that a drain of the app has closed', async () => {
  const end = jest.spyOn(Queue.prototype, 'end');
  const setup = (context) =>
    context.each({ has: ['poll'] }, (queue, name) =>
      context.resource({
        name,
        phase: 'database',
        replaces: [[queue, 'end']],
        close: () => queue.end(),
      }),
    );
  const app = await boot(withSetup(setup));
  app
    .get(ShutdownService)
    .register({ name: 'own', priority: Phase.Cluster }, () => app.get(Queue).end());
  await app.close();
  expect(end).toHaveBeenCalledTimes(1);
  end.mockRestore();
});

it('still closes a resource whose busy() throws, and reports that once', async () => {
  const close = jest.fn();
  const busy = () => JSON.parse('{');
  const app = await boot(
    withSetup((context) => context.resource({ name: 'pool', phase: 'database', close, busy })),
  );
  await app.close();
  const { phases } = await app.get(ShutdownService).finished;
  const failed = phases.flatMap(({ drains }) => drains).filter(({ status }) => status !== 'done');
  expect(failed).toMatchObject([{ name: 'mine' }]);
  expect(close).toHaveBeenCalledTimes(1);
});

describe('an object that an init hook makes', () => {
  const adopting = (adopted: object[]) =>
    withSetup((context) => context.each({ has: ['poll'] }, (queue) => adopted.push(queue)));

  it('is adopted once, as it is assigned to an empty field, which is then a plain one again', async () => {
    const adopted = [];
    class Owner {
      queue = undefined;
      unused = null;
      wasAdopted = false;
      async onModuleInit() {
        this.queue = await Promise.resolve(new Queue());
        this.wasAdopted = adopted.includes(this.queue);
      }
    }
    const app = await boot(adopting(adopted), [Owner]);
    const owner = app.get(Owner);
    expect(owner.wasAdopted).toBe(true);
    expect(adopted.filter((one) => one === owner.queue)).toHaveLength(1);
    expect(Object.getOwnPropertyDescriptors(owner)).toEqual(
      Object.getOwnPropertyDescriptors({ ...owner }),
    );
    await app.close();
  });

  it("is adopted at the hook's first await if it is kept in a collection", async () => {
    const adopted = [];
    class Owner {
      queues = [];
      wasAdopted = false;
      async onModuleInit() {
        await this.queues.push(new Queue());
        this.wasAdopted = adopted.includes(this.queues[0]);
      }
    }
    const app = await boot(adopting(adopted), [Owner]);
    expect(app.get(Owner).wasAdopted).toBe(true);
    await app.close();
  });
});
