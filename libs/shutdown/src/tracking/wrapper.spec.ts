// Random methods, decorators and spies, in random orders: with the module, a caller sees what it sees without.
import { Logger, SetMetadata } from '@nestjs/common';
import { EventEmitterModule, OnEvent } from '@nestjs/event-emitter';
import { Test } from '@nestjs/testing';
import { SentryCron, SentryTraced } from '@sentry/nestjs';
import fc from 'fast-check';
import { ShutdownModule, Tracked } from '../index';

class Cancellable extends Promise<unknown> {}
const turn = () => new Promise(setImmediate);

/** Each makes a prototype's one method. `seen` is where it notes that it ran. */
const METHODS = {
  async: (seen) => ({
    async run(a, b) {
      seen.push('ran');
      await turn();
      return a + b;
    },
  }),
  rejecting: (seen) => ({
    async run(a) {
      seen.push('ran');
      throw new Error(`no ${a}`);
    },
  }),
  plain: (seen) => ({ run: (a) => (seen.push('ran'), a) }),
  throwing: () => ({
    run() {
      throw new Error('at once');
    },
  }),
  cached: (_seen, cached = Promise.resolve('cached')) => ({
    run() {
      return cached;
    },
  }),
  subclass: () => ({
    run() {
      return Cancellable.resolve('subclass');
    },
  }),
  builder: (seen) => ({
    run() {
      return {
        then: (...handlers) => (seen.push('started'), Promise.resolve('rows').then(...handlers)),
      };
    },
  }),
};

const DECORATORS = {
  metadata: () => SetMetadata('kind', 'mail'),
  traced: () => SentryTraced(),
  cron: () => SentryCron('mail'),
  hiding: (seen) => (_target, _key, descriptor) => {
    const method = descriptor.value;
    descriptor.value = function (...args) {
      seen.push(`decorated ${method.constructor.name}`);
      return method.apply(this, args);
    };
  },
  listener: () => OnEvent('order'),
  tracked: (_seen, hasModule) => (hasModule ? Tracked() : () => undefined),
};

/** What is done to the class or the instance, before or after the boot. Each returns its undoing. */
const CHANGES = {
  'spy on the prototype': ({ prototype }) => restorer(jest.spyOn(prototype, 'run')),
  'spy on the instance': ({ instance }) => restorer(jest.spyOn(instance, 'run')),
  'stub on the prototype': ({ prototype }) =>
    restorer(jest.spyOn(prototype, 'run').mockReturnValue('stub')),
  'stub on the instance': ({ instance }) =>
    restorer(jest.spyOn(instance, 'run').mockResolvedValue('stub')),
  'tracer on the prototype'({ prototype, seen }) {
    const { run } = prototype;
    prototype.run = function (...args) {
      seen.push('traced');
      return run.apply(this, args);
    };
    return () => (prototype.run = run);
  },
};
const restorer = (spy: jest.SpyInstance) => () => spy.mockRestore();

const scenario = fc.record({
  method: fc.constantFrom(...Object.keys(METHODS)),
  decorators: fc.shuffledSubarray(Object.keys(DECORATORS)),
  before: fc.array(fc.constantFrom(...Object.keys(CHANGES)), { maxLength: 1 }),
  after: fc.array(fc.constantFrom(...Object.keys(CHANGES)), { maxLength: 1 }),
  trackProviders: fc.boolean(),
});

async function observe({ method, decorators, before, after, trackProviders }, hasModule: boolean) {
  const seen = [];
  class Service {}
  const { prototype } = Service;
  const descriptor = { value: METHODS[method](seen).run, configurable: true, writable: true };
  const all = decorators.map((name) => DECORATORS[name](seen, hasModule));
  Object.defineProperty(prototype, 'run', descriptor);
  Object.defineProperty(prototype, 'run', Reflect.decorate(all, prototype, 'run', descriptor));

  const imports = [
    EventEmitterModule.forRoot(),
    ...(hasModule ? [ShutdownModule.forRoot({ trackProviders })] : []),
  ];
  const app = await Test.createTestingModule({ imports, providers: [Service] }).compile();
  const instance = app.get(Service) as { run };
  const change = (name: string) => CHANGES[name]({ prototype, instance, seen });

  async function look() {
    const { run } = instance;
    seen.push([
      run.name,
      run.length,
      run.constructor.name,
      run.bind(instance)[Symbol.toStringTag],
      // Jest assigns a spy, which makes a new key but leaves a hidden one hidden.
      jest.isMockFunction(run) || Object.keys(instance),
      String(run),
    ]);
    try {
      const results = [instance.run(1, 2), instance.run(1, 2)];
      seen.push([results[0] === results[1], results[0]?.constructor.name, run.mock?.calls.length]);
      seen.push(await Promise.allSettled(results));
    } catch (error) {
      seen.push(`threw ${error.message}`);
    }
  }

  const undoBefore = before.map(change);
  await app.init();
  await look();
  seen.push(Reflect.getMetadata('kind', instance.run));
  const undoAfter = after.map(change);
  await look();
  undoAfter.forEach((undo) => undo());
  await look();
  await app.close();
  undoBefore.forEach((undo) => undo());
  return seen;
}

beforeAll(() => Logger.overrideLogger(false));

it('a wrapped method behaves as the unwrapped one does', () =>
  fc.assert(
    fc.asyncProperty(scenario, async (one) =>
      expect(await observe(one, true)).toEqual(await observe(one, false)),
    ),
    { seed: 20_261_230, numRuns: 200 },
  ));
