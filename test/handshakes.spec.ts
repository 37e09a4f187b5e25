// A shutdown just after boot, or just after a reconnect, finds Redis connections half open.
import { once } from 'node:events';
import { expectClean, fixture } from './support/apps';
import { relay } from './support/relay';
import { keyspace, redis } from './support/stores';

/** ioredis asks for INFO to learn that Redis is ready, and BullMQ then asks for its version. */
const READY_CHECK = /\ninfo\r/i;
const VERSION_CHECK = /\ninfo\r.*\ninfo\r/is;

describe.each([
  { ending: 'a signal', signal: 'SIGTERM' as const },
  { ending: 'app.close()', signal: 'SIGWINCH' as const },
])('on $ending', ({ signal }) => {
  it('BullMQ connections that await their first answer leave no error and no timer', async () => {
    const server = await relay(process.env.REDIS_URL, { holdAfter: VERSION_CHECK });
    const app = await fixture(
      'bullmq',
      { unheld: true, hold: 'Connections', worker: { stalledInterval: 600_000 } },
      { env: { ...keyspace().env, REDIS_URL: server.url } },
    );
    await server.allHeld();
    app.signal(signal);
    await server.abandoned();
    server.release();
    await Promise.all([server.closed(), app.saw('at hold')]);
    app.open('hold');
    expectClean(await app.waitForExit());
  });

  it('a broadcast that awaits its connection is still published', async () => {
    const { env, prefix } = keyspace();
    const listener = redis();
    await listener.psubscribe(`${prefix}#*`);
    const published = once(listener, 'pmessage');
    const server = await relay(process.env.REDIS_URL, { holdAfter: READY_CHECK });
    const app = await fixture(
      'sockets',
      { adapter: 'express', redis: true, greets: true },
      { env: { ...env, REDIS_URL: server.url } },
    );
    await server.allHeld();
    app.signal(signal);
    await app.saw('last hook');
    server.release();
    expectClean(await app.waitForExit());
    expect((await published).at(-1)).toContain('greeting');
  });
});
