import { EventEmitter } from 'node:events';
import { Injectable, SetMetadata } from '@nestjs/common';
import { Test } from '@nestjs/testing';
import { SentryTraced } from '@sentry/nestjs';
import { ShutdownModule } from '../index';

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

const compile = (trackProviders) =>
  Test.createTestingModule({
    imports: [ShutdownModule.forRoot({ trackProviders })],
    providers: [Mailer],
  }).compile();

it('trackProviders keeps results, errors, metadata and fields, and is undone by the close', async () => {
  const app = await (await compile(true)).init();
  const mailer = app.get(Mailer);
  const error = new Error('bounced');

  expect(mailer.sign).not.toBe(Mailer.prototype.sign);
  expect(mailer.inherited).not.toBe(Base.prototype.inherited);
  expect(await mailer.sign('hello', '!')).toBe('hello from shop!');
  await expect(mailer.inherited(Promise.reject(error))).rejects.toBe(error);
  const { name, length } = mailer.sign;
  expect([name, length, Reflect.getMetadata('kind', mailer.sign)]).toEqual(['sign', 1, 'mail']);
  expect(Object.keys(mailer)).toEqual(['from']);

  await app.close();
  expect(Object.getOwnPropertyNames(mailer)).toEqual(['from']);
});

it('trackProviders sees a method under a decorator, and not those that a library has assigned', async () => {
  class Cache extends EventEmitter {
    @SentryTraced()
    async refresh() {}
  }
  const imports = [ShutdownModule.forRoot({ trackProviders: true })];
  const app = await (
    await Test.createTestingModule({ imports, providers: [Cache] }).compile()
  ).init();
  expect(['refresh', 'emit'].map((key) => Object.hasOwn(app.get(Cache), key))).toEqual([
    true,
    false,
  ]);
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
  const isWrapped = () => Object.hasOwn(app.get(Mailer), 'sign');
  expect(isWrapped()).toBe(false);
  app.enableShutdownHooks();
  expect(isWrapped()).toBe(true);
  await app.close();
  expect(isWrapped()).toBe(false);
});

it.each([
  [{ afterHooks: 'yes' }, 'afterHooks cannot be'],
  ['yes', 'Give true, false or { except'],
  [[Mailer], 'Give true, false or { except'],
  [{ exclude: [] }, 'unknown option "exclude"'],
  [{ except: ['Mailer'] }, 'Give a list of classes'],
  [{ except: [undefined] }, 'circular import'],
])('trackProviders refuses %p', async (given, message) => {
  await expect(compile(given)).rejects.toThrow(message);
});
