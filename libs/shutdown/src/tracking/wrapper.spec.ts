// Random methods, decorators and spies, in random orders: with the module, a caller sees what it sees without.
import { Readable } from 'node:stream';
import { inspect } from 'node:util';
import { Logger, SetMetadata } from '@nestjs/common';
import { EventEmitterModule, OnEvent } from '@nestjs/event-emitter';
import { Test } from '@nestjs/testing';
import { SentryCron, SentryTraced } from '@sentry/nestjs';
import fc from 'fast-check';
import { isObservable, lastValueFrom, of } from 'rxjs';
import { compileClass, COMPILERS } from '../../../../test/support/compilers';
import { ShutdownModule, Tracked } from '../index';

class Cancellable extends Promise<unknown> {}
const turn = () => new Promise(setImmediate);

/** Every kind of method that a class can have. Each gives its caller whatever `result()` makes. */
const METHODS = {
  plain: 'run(a, b) { return result(a); }',
  async: 'async run(a, b) { await turn(); return result(a); }',
  'async, with no await': 'async run(a) { return result(a); }',
  generator: '*run(a) { yield a; return result(a); }',
  'async generator': 'async *run(a) { await turn(); yield a; yield result(a); }',
  'arrow field': 'run = (a) => result(a);',
  'async arrow field': 'run = async (a) => result(a);',
  'async, bound by the constructor':
    'constructor() { this.run = this.run.bind(this); } async run(a) { return result(a); }',
  'async generator, bound by the constructor':
    'constructor() { this.run = this.run.bind(this); } async *run(a) { yield result(a); }',
  'getter of a function': 'get run() { return async (a) => result(a); }',
};

/** Every kind of result. `seen` is where one notes that it was started. */
const RESULTS = {
  value: () => (a) => a,
  nothing: () => () => undefined,
  null: () => () => null,
  function: () => () => Math.max,
  'object with no prototype': () => () => Object.create(null),
  error: () => (a) => {
    throw new Error(`no ${a}`);
  },
  promise: () => (a) => turn().then(() => a),
  rejection: () => (a) => Promise.reject(new Error(`no ${a}`)),
  'cached promise':
    (_seen, cached = Promise.resolve('cached')) =>
    () =>
      cached,
  'subclass of Promise': () => () => Cancellable.resolve('subclass'),
  'query builder': (seen) => () => ({
    then: (...handlers) => (seen.push('started'), Promise.resolve('rows').then(...handlers)),
  }),
  iterator: () => (a) => [a].values(),
  stream: () => (a) => Readable.from([a]),
  Observable: () => (a) => of(a),
};

/** A stream's insides differ from one run to the next. */
const show = (value) => inspect(value, { depth: Array.isArray(value) ? 0 : -1 });

/** Reads a result to its end, in the way that its kind asks for. */
async function consume(result) {
  if (isObservable(result)) return lastValueFrom(result);
  if (!result?.[Symbol.iterator] && !result?.[Symbol.asyncIterator]) return result;
  const items = [];
  for await (const item of result) items.push(item?.constructor?.name ?? item);
  return items;
}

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
  result: fc.constantFrom(...Object.keys(RESULTS)),
  compiler: fc.constantFrom(...Object.keys(COMPILERS)),
  decorators: fc.shuffledSubarray(Object.keys(DECORATORS)),
  before: fc.array(fc.constantFrom(...Object.keys(CHANGES)), { maxLength: 1 }),
  after: fc.array(fc.constantFrom(...Object.keys(CHANGES)), { maxLength: 1 }),
  trackProviders: fc.constantFrom(undefined, true, false),
});

async function observe(one, hasModule: boolean) {
  const { method, result, compiler, trackProviders } = one;
  const seen = [];
  const Service = compileClass(compiler, METHODS[method], { turn, result: RESULTS[result](seen) });
  const { prototype } = Service;
  const descriptor = Object.getOwnPropertyDescriptor(prototype, 'run');
  // A field or a getter takes no decorator, and has nothing on the prototype to spy on.
  const { decorators = [], before = [], after = [] } = descriptor?.value ? one : {};
  const all = decorators.map((name) => DECORATORS[name](seen, hasModule));
  if (all.length > 0)
    Object.defineProperty(prototype, 'run', Reflect.decorate(all, prototype, 'run', descriptor));

  const imports = [
    EventEmitterModule.forRoot(),
    ...(hasModule ? [ShutdownModule.forRoot({ trackProviders })] : []),
  ];
  const app = await Test.createTestingModule({ imports, providers: [Service] }).compile();
  const instance = app.get(Service);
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
      seen.push([
        results[0] === results[1],
        results[0]?.constructor?.name,
        run['mock']?.calls.length,
      ]);
      const outcomes = await Promise.allSettled(results.map(consume));
      seen.push(outcomes.map((one) => one['reason']?.message ?? show(one['value'])));
    } catch (error) {
      seen.push(`threw ${error.message}`);
    }
  }

  const undoBefore = before.map(change);
  await app.enableShutdownHooks(['SIGUSR2']).init();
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

const isUnchanged = async (one) =>
  expect(await observe(one, true)).toEqual(await observe(one, false));

describe.each(Object.keys(METHODS))('a method that is %s', (method) => {
  it.each(Object.keys(COMPILERS))('behaves as it does without the module, after %s', (compiler) =>
    isUnchanged({ method, compiler, result: 'value' }),
  );
});

it.each([1, 2, 3, 4])(
  'so does any method with any result, under decorators, spies and tracers (seed %i)',
  (seed) => fc.assert(fc.asyncProperty(fc.noBias(scenario), isUnchanged), { seed, numRuns: 50 }),
);
