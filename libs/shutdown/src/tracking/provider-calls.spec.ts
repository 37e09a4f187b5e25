import { EventEmitter } from 'node:events';
import { types } from 'node:util';
import { Controller, Get, Injectable, Logger, Scope, SetMetadata, UseGuards } from '@nestjs/common';
import { Test } from '@nestjs/testing';
import { SentryTraced } from '@sentry/nestjs';
import { compileClass, COMPILERS } from '../../../../test/support/compilers';
import { call } from '../../../../test/support/http';
import { ShutdownModule } from '../index';

const isWrapped = (method: unknown) => types.isProxy(method);

class Base {
  async inherited(work: Promise<unknown>) {
    return work;
  }
}

@Injectable()
class Mailer extends Base {
  readonly from = 'shop';

  @SetMetadata('kind', 'mail')
  async sign(text: string, mark = '') {
    return `${text} from ${this.from}${mark}`;
  }

  get dangerous(): never {
    throw new Error('A getter was called');
  }
}

const compile = (trackProviders, providers = [Mailer] as never[], controllers = []) =>
  Test.createTestingModule({
    imports: [ShutdownModule.forRoot({ trackProviders })],
    providers,
    controllers,
  }).compile();

/** Whether closing the app waits for the work that `start` is given. */
async function isAwaited(app, start: (work: Promise<void>) => unknown) {
  let finish: () => void;
  let hasClosed = false;
  await start(new Promise<void>((resolve) => (finish = resolve)));
  const closing = app.close().then(() => (hasClosed = true));
  for (let turn = 0; turn < 100; turn++) await new Promise(setImmediate);
  const waited = !hasClosed;
  finish();
  await closing;
  return waited;
}

afterEach(() => jest.restoreAllMocks());

it('trackProviders keeps results, errors, metadata and fields, and is undone by the close', async () => {
  const app = await (await compile(true)).init();
  const mailer = app.get(Mailer);
  const error = new Error('bounced');

  expect([mailer.sign, mailer.inherited].map(isWrapped)).toEqual([true, true]);
  expect(mailer.sign).toBe(Mailer.prototype.sign);
  expect(mailer.inherited).toBe(Base.prototype.inherited);
  expect(await mailer.sign('hello', '!')).toBe('hello from shop!');
  await expect(mailer.inherited(Promise.reject(error))).rejects.toBe(error);
  const { name, length } = mailer.sign;
  expect([name, length, Reflect.getMetadata('kind', mailer.sign)]).toEqual(['sign', 1, 'mail']);
  expect(Object.keys(mailer)).toEqual(['from']);

  await app.close();
  expect([mailer.sign, mailer.inherited].map(isWrapped)).toEqual([false, false]);
});

it('trackProviders sees a method under a decorator, and not those of the language or that a library has assigned', async () => {
  class Cache extends EventEmitter {
    @SentryTraced()
    async refresh() {}
  }
  class Tags extends Set {}
  const methods = () => [Cache.prototype.refresh, EventEmitter.prototype.emit, Set.prototype.keys];
  const before = methods();
  const imports = [ShutdownModule.forRoot({ trackProviders: true })];
  const app = await (
    await Test.createTestingModule({ imports, providers: [Cache, Tags] }).compile()
  ).init();
  expect(methods().map((method, index) => method !== before[index])).toEqual([true, false, false]);
  await app.close();
});

it('by default, a method that the constructor has bound stays itself', async () => {
  class Subscriber {
    readonly bound = (this.onMessage = this.onMessage.bind(this));
    async onMessage() {}
  }
  const module = Test.createTestingModule({
    imports: [ShutdownModule.forRoot()],
    providers: [Subscriber],
  });
  const app = await (await module.compile()).enableShutdownHooks().init();
  expect(app.get(Subscriber).onMessage).toBe(app.get(Subscriber).bound);
  await app.close();
});

it('by default, an app keeps a wrapper only once it has enabled its shutdown hooks', async () => {
  const app = await (await compile(undefined)).init();
  expect(isWrapped(app.get(Mailer).sign)).toBe(false);
  app.enableShutdownHooks();
  expect(isWrapped(app.get(Mailer).sign)).toBe(true);
  await app.close();
  expect(isWrapped(app.get(Mailer).sign)).toBe(false);
});

describe('a call is awaited', () => {
  it.each(Object.keys(COMPILERS))('after %s', async (compiler) => {
    const Service = compileClass(compiler, 'async run(work) { await work; }');
    const app = await (await compile(true, [Service] as never)).init();
    expect(await isAwaited(app, (work) => void app.get(Service).run(work))).toBe(true);
  });

  it('on a provider of a request', async () => {
    @Injectable({ scope: Scope.REQUEST })
    class PerRequest extends Base {}
    const app = await (await compile(true, [PerRequest] as never)).init();
    const start = async (work) => void (await app.resolve(PerRequest)).inherited(work);
    expect(await isAwaited(app, start)).toBe(true);
  });

  it.each([
    [
      'through a proxy of the instance',
      (mailer) => (work) => new Proxy(mailer, {}).inherited(work),
    ],
    ['of a method that was passed on unbound', (mailer) => mailer.inherited],
  ])('%s', async (_how, methodOf) => {
    const app = await (await compile(true)).init();
    const method = methodOf(app.get(Mailer));
    expect(await isAwaited(app, (work) => void method(work))).toBe(true);
  });

  it('by its own app alone, although another app and a plain instance share its class', async () => {
    const boot = async () => (await compile(true)).init();
    const [first, second, third] = [await boot(), await boot(), await boot()];
    expect(await isAwaited(third, (work) => void new Mailer().inherited(work))).toBe(false);
    expect(await isAwaited(first, (work) => void second.get(Mailer).inherited(work))).toBe(false);
    expect(await isAwaited(second, (work) => void second.get(Mailer).inherited(work))).toBe(true);
  });
});

describe('except', () => {
  it.each([
    [Mailer, false],
    ['Mailer', false],
    [' Mailer.inherited ', false],
    ['Mailer.sign', true],
  ])('with %p, a call of Mailer.inherited is awaited: %s', async (entry, expected) => {
    const warn = jest.spyOn(Logger.prototype, 'warn');
    const app = await (await compile({ except: [entry] })).init();
    expect(await isAwaited(app, (work) => void app.get(Mailer).inherited(work))).toBe(expected);
    expect(warn).not.toHaveBeenCalled();
  });

  it.each(['mailer', 'Mailer.sing'])('warns at boot of %p, which fits nothing', async (name) => {
    const warn = jest.spyOn(Logger.prototype, 'warn').mockImplementation();
    await (await (await compile({ except: [name] })).init()).close();
    expect(warn.mock.calls).toEqual([[expect.stringContaining(`except has '${name}'`)]]);
  });
});

it("a guard sees the metadata that an init hook puts on a route's method", async () => {
  const canActivate = (context) => !Reflect.getMetadata('closed', context.getHandler());
  @Controller()
  @UseGuards({ canActivate })
  class Reports {
    @Get()
    async list() {}

    onModuleInit() {
      Reflect.defineMetadata('closed', true, this.list);
    }
  }
  const app = (await compile(true, [], [Reports])).createNestApplication();
  await app.listen(0, '127.0.0.1');
  const { status } = await call(await app.getUrl());
  await app.close();
  expect(status).toBe(403);
});

it.each([
  [{ afterHooks: 'yes' }, 'afterHooks cannot be'],
  ['yes', 'Give true, false or { except'],
  [[Mailer], 'Give true, false or { except'],
  [{ exclude: [] }, 'unknown option "exclude"'],
  [{ except: 'Mailer' }, 'Give a list of classes or names'],
  [{ except: [undefined] }, 'circular import'],
])('trackProviders refuses %p', async (given, message) => {
  await expect(compile(given)).rejects.toThrow(message);
});
