import { Injectable, Scope, SetMetadata } from '@nestjs/common';
import { Test } from '@nestjs/testing';
import { ShutdownModule, ShutdownService, Tracked } from './index';

const nextTurn = () => new Promise(setImmediate);

class Base {
  async inherited(work: Promise<unknown>) {
    return work;
  }
}

@Tracked()
class Mailer extends Base {
  readonly from = 'shop';

  @SetMetadata('kind', 'mail')
  sign(text: string, mark = '') {
    return `${text} from ${this.from}${mark}`;
  }

  pass<T>(result: T) {
    return result;
  }
}

@Injectable({ scope: Scope.REQUEST })
class PerRequest {
  @Tracked()
  async send(work: Promise<unknown>) {
    return work;
  }
}

const boot = async (options = {}) =>
  (
    await Test.createTestingModule({
      imports: [ShutdownModule.forRoot(options)],
      providers: [Mailer, PerRequest],
    }).compile()
  ).init();

/** Whether closing the app waits for the work that `call` is given. */
async function isAwaited(app, call: (work: Promise<void>) => unknown) {
  let finish: () => void;
  let hasClosed = false;
  await call(new Promise<void>((resolve) => (finish = resolve)));
  const closing = app.close().then(() => (hasClosed = true));
  for (let turn = 0; turn < 100; turn++) await nextTurn();
  const waited = !hasClosed;
  finish();
  await closing;
  return waited;
}

describe('@Tracked()', () => {
  it('on a class makes a shutdown wait for its methods, inherited ones too', async () => {
    const app = await boot();
    expect(await isAwaited(app, (work) => void app.get(Mailer).inherited(work))).toBe(true);
  });

  it('works when it is called by hand, as on a class of a library', async () => {
    class Sdk {
      async upload(work: Promise<unknown>) {
        return work;
      }
    }
    Tracked()(Sdk.prototype, 'upload', Object.getOwnPropertyDescriptor(Sdk.prototype, 'upload'));
    expect(await isAwaited(await boot(), (work) => void new Sdk().upload(work))).toBe(true);
  });

  it('works on a provider of a request', async () => {
    const app = await boot();
    expect(
      await isAwaited(app, async (work) => void (await app.resolve(PerRequest)).send(work)),
    ).toBe(true);
  });

  it("does not hold another app's shutdown, nor one of the base class", async () => {
    const [first, second] = [await boot(), await boot()];
    expect(await isAwaited(second, (work) => void first.get(Mailer).inherited(work))).toBe(false);
    expect(await isAwaited(first, (work) => void new Base().inherited(work))).toBe(false);
  });

  it.each(['then', 'catch', 'exec'])(
    'leaves a query builder as it is, and waits for it once %s() runs it',
    async (method) => {
      const app = await boot();
      const waited = await isAwaited(app, (work) => {
        const run = jest.fn(() => work);
        const builder = { then: (done) => run().then(done), catch: run, exec: run };
        expect(app.get(Mailer).pass(builder)).toBe(builder);
        expect(run).not.toHaveBeenCalled();
        void builder[method](() => undefined);
      });
      expect(waited).toBe(true);
    },
  );

  it.each([
    ['a promise', (work) => work.then()],
    [
      'a subclass of Promise',
      (work) => new (class extends Promise<void> {})((resolve) => work.then(resolve)),
    ],
    [
      "a library's promise, such as Bluebird's",
      (work, isPending = true) => (
        work.then(() => (isPending = false)),
        { then: work.then.bind(work), isPending: () => isPending, isRejected: () => false }
      ),
    ],
  ])('returns %s itself, and waits for it', async (_kind, make) => {
    const app = await boot();
    const waited = await isAwaited(app, (work) => {
      const promise = make(work);
      expect(app.get(Mailer).pass(promise)).toBe(promise);
    });
    expect(waited).toBe(true);
  });

  it("keeps a promise's own members", async () => {
    const app = await boot();
    const cancel = () => undefined;
    expect(app.get(Mailer).pass(Object.assign(Promise.resolve(), { cancel })).cancel).toBe(cancel);
    await app.close();
  });

  it('passes on results, rejections, this, arity and metadata, with or without an app', async () => {
    const app = await boot();
    for (const mailer of [app.get(Mailer), new Mailer()]) {
      expect([mailer.sign('hello'), mailer.sign.length, mailer.sign.name]).toEqual([
        'hello from shop',
        1,
        'sign',
      ]);
      expect(Reflect.getMetadata('kind', mailer.sign)).toBe('mail');
      await expect(mailer.inherited(Promise.reject(new Error('bounced')))).rejects.toThrow(
        'bounced',
      );
      await app.close();
    }
    expect((await app.get(ShutdownService).finished).ok).toBe(true);
  });

  it('names a call that overruns', async () => {
    const app = await boot({ graceMs: 300 });
    void app.get(Mailer).inherited(new Promise(() => undefined));
    await app.close();
    const { phases } = await app.get(ShutdownService).finished;
    expect(phases[0].drains).toMatchObject([
      { status: 'timed-out', pending: { items: ['Mailer.inherited'] } },
    ]);
  });

  it('is refused on anything but a method or a class', () => {
    expect(() => Tracked()(Base.prototype, 'size', { get: () => 1 })).toThrow(
      'on Base.size: it is not a method',
    );
  });
});
