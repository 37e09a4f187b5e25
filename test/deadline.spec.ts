import { expectClean, expectOrder, faults, fixture } from './support/apps';
import { call, open } from './support/http';

const start = (graceMs: number) =>
  fixture('deadline', { adapter: 'express', options: { graceMs } });

describe('the deadline', () => {
  it('tells a request, whose answer then counts as done', async () => {
    const app = await start(3_000);
    const answer = call(`${app.url}/partial`);
    await app.saw('running');
    expectClean(await app.stop());
    expect(await answer).toMatchObject({ status: 200, body: 'what there is' });
  });

  it('comes for other work before a stuck request has used up its time', async () => {
    const app = await start(3_000);
    await call(`${app.url}/wrap-up`);
    open(`${app.url}/stuck`).request.end();
    await app.saw('running');
    const exit = await app.stop();
    expectOrder(exit, ['deadline', 'wrapped up', 'after Http']);
    expect(faults(exit)).toMatchObject([{ pending: { items: ['GET /stuck'] } }]);
  });

  it('makes a fault of a tracked call that it cancels', async () => {
    const app = await start(2_000);
    await call(`${app.url}/webhook`);
    const exit = await app.stop();
    expect(exit.code).toBe(1);
    expect(faults(exit)).toMatchObject([
      { name: 'tracked promises', pending: { items: ['webhook'] } },
    ]);
  });
});

describe('work that starts work', () => {
  it('is awaited to its last stage', async () => {
    const app = await start(600_000);
    void call(`${app.url}/chain`);
    await app.saw('at request');
    app.signal();
    await app.saw('after Intake');
    app.open('request');
    const exit = await app.waitForExit();
    expectClean(exit);
    expectOrder(exit, ['stage 2', 'stage 1', 'stage 0', 'after Jobs']);
  });

  it('is a fault if it is tracked and never ends', async () => {
    const app = await start(1_500);
    await call(`${app.url}/poll`);
    const exit = await app.stop();
    expect(exit.code).toBe(1);
    expect(faults(exit)[0]).toMatchObject({
      name: 'tracked promises',
      pending: { items: ['poll'] },
    });
  });
});
