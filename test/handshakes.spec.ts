// A shutdown just after boot, or just after a reconnect, finds Redis connections half open.
import { once } from 'node:events';
import { expectClean, faults, fixture, itSince } from './support/apps';
import { relay } from './support/relay';
import { keyspace, redis } from './support/stores';

/** ioredis asks for INFO to learn that Redis is ready, and BullMQ then asks for its version. */
const READY_CHECK = /\ninfo\r/i;
const VERSION_CHECK = /\ninfo\r.*\ninfo\r/is;

describe.each([
  { ending: 'a signal', signal: 'SIGTERM' as const },
  { ending: 'app.close()', signal: 'SIGWINCH' as const },
])('on $ending', ({ signal }) => {
  // Older versions wait for the handshake before they close.
  itSince(
    'bullmq',
    '5.55',
    'BullMQ connections that are closed in their handshake leave no crash and no timer',
    async () => {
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
    },
  );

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

  it('commands that Redis never answers are one timeout in the report, and no crash', async () => {
    const server = await relay(process.env.REDIS_URL, { holdAfter: READY_CHECK });
    const app = await fixture(
      'sockets',
      { adapter: 'express', redis: true, greets: true, hold: 'Connections' },
      { env: { ...keyspace().env, REDIS_URL: server.url } },
    );
    await server.allHeld();
    app.signal(signal);
    await Promise.all([server.closed(), app.saw('at hold')]);
    app.open('hold');
    const exit = await app.waitForExit();
    expect(exit.code).toBe(signal === 'SIGTERM' ? 1 : 0);
    expect(faults(exit)).toMatchObject([{ name: 'Socket.io pub/sub', status: 'timed-out' }]);
  });
});
