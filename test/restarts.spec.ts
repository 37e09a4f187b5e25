// Restarts and closes that need a supervisor or a main.ts of their own, and so are no trait of the
// twin test. Each situation runs with and without the module, and says of each
// thing that a user could want whether it came true.
import { freePort } from '../scripts/free-port.js';
import { ADAPTERS, fixture, IN_ECOSYSTEM, said } from './support/apps';
import { call, keepAlive, open, traffic } from './support/http';
import { pm2 } from './support/pm2';
import { nestWatch } from './support/watch';

type Situation = (config: { stock: boolean }) => Promise<Record<string, boolean>>;

const express = { adapter: 'express' };
/** Far longer than a spec may take, so a shutdown that waits for it fails. */
const FOR_GOOD = { graceMs: 600_000 };
const succeeds = (promise: Promise<unknown>) =>
  promise.then(
    () => true,
    () => false,
  );
const onlyOk = (outcomes: Set<string>) => [...outcomes].join() === '200';

const clusterRestart =
  (adapter: string, isKeptAlive: boolean): Situation =>
  async (config) => {
    const port = await freePort();
    const app = await fixture(
      'situations',
      { ...config, adapter, port, scenario: 'cluster' },
      { ready: 'both listen' },
    );
    const url = `http://127.0.0.1:${port}`;
    const agent = isKeptAlive && keepAlive();
    await Promise.all([1, 2, 3, 4].map(() => call(url, { agent })));
    const slow = call(`${url}/slow/a`, { headers: { connection: 'close' } });
    const [, pid] = await app.waitForOutput(/@ worker (\d+)/);
    const restart = async () => {
      process.kill(Number(pid), 'SIGTERM');
      await app.saw(config.stock ? 'stopping' : 'after Intake');
      // More connections than there are workers, so the primary would deal the stopping one some.
      const fresh = await Promise.all(
        [1, 2, 3, 4, 5, 6].map(() =>
          call(url, { headers: { connection: 'close' } }).catch(() => undefined),
        ),
      );
      app.open('a');
      await app.waitForOutput('@ worker ended');
      return fresh.every((answer) => answer?.status === 200);
    };
    const restarted = restart();
    return {
      'no request of the steady traffic fails': onlyOk(await traffic(url, agent, restarted)),
      'new connections are served': await restarted,
      'the running request is answered': (await slow).body === 'done',
    };
  };

const pm2Reload =
  (isKeptAlive: boolean): Situation =>
  async (config) => {
    const port = await freePort();
    const manager = await pm2(
      'situations',
      { ...config, ...express, port },
      { exec_mode: 'cluster', instances: 2 },
    );
    const url = `http://127.0.0.1:${port}`;
    const before = await manager.pids();
    const outcomes = await traffic(url, isKeptAlive && keepAlive(), manager.run('reload', 'all'));
    return {
      'both workers are new': (await manager.pids()).every((pid) => !before.includes(pid)),
      'no request fails': onlyOk(outcomes),
    };
  };

const forcedClose =
  (settings: object): Situation =>
  async (config) => {
    const app = await fixture('http', { ...config, ...settings, options: FOR_GOOD });
    open(`${app.url}/slow/poll`).request.end();
    await app.saw('at poll');
    app.signal('SIGWINCH');
    return { 'the close returns': await succeeds(app.saw('closed')) };
  };

const SITUATIONS: Record<string, Situation> = {
  ...Object.fromEntries(
    ADAPTERS.flatMap((adapter) =>
      Object.entries({
        'a cluster worker restarts under fresh clients': clusterRestart(adapter, false),
        'a cluster worker restarts under keep-alive clients': clusterRestart(adapter, true),
        'app.close() with forceCloseConnections and a long poll': forcedClose({
          adapter,
          appOptions: { forceCloseConnections: true },
        }),
      }).map(([name, situation]) => [`${name}, on ${adapter}`, situation]),
    ),
  ),

  "app.close() with Fastify's own forceCloseConnections": forcedClose({
    adapter: 'fastify',
    adapterOptions: { forceCloseConnections: true },
  }),

  async 'a save under nest start --watch, with a delay set and a request open'(config) {
    const port = await freePort();
    const options = { ...FOR_GOOD, delayMs: 300_000 };
    const cli = await nestWatch('situations', { ...config, ...express, port, options });
    open(`http://127.0.0.1:${port}/slow/a`).request.end();
    await cli.waitForOutput('@ at a');
    cli.save('new');
    const [, outcome] = await cli.waitForOutput(/@ code new[^]*(@ ready|EADDRINUSE)/);
    return { 'the new code listens': outcome === '@ ready' };
  },

  async 'hot reload with a request open'(config) {
    const port = await freePort();
    const app = await fixture('situations', {
      ...config,
      ...express,
      port,
      scenario: 'hotReload',
      options: FOR_GOOD,
    });
    const slow = call(`${app.url}/slow/a`);
    await app.saw('at a');
    app.open('reload');
    await app.saw('at new app');
    app.open('new app');
    const [, outcome] = await app.waitForOutput(/@ reloaded (\w+)/);
    app.open('a');
    return {
      'the new app listens': outcome === 'yes',
      'the old one answers its request': await succeeds(slow),
    };
  },

  async 'an app listens and closes twice'(config) {
    const port = await freePort();
    const app = await fixture('situations', {
      ...config,
      ...express,
      port,
      scenario: 'listenTwice',
    });
    app.open('first');
    await app.saw('at second');
    const { status } = await call(app.url, { headers: { connection: 'close' } });
    app.open('second');
    const [, listening] = await app.waitForOutput(/still listening (\w+)/);
    return {
      'it serves the second time': status === 200,
      'it stops listening': listening === 'false',
    };
  },

  async 'an app that has set a failing exit code is stopped'(config) {
    const exit = await (await fixture('situations', { ...config, scenario: 'exitCode' })).stop();
    return { 'it does not exit 0': exit.code !== 0 };
  },

  async 'a hook ends the logger'(config) {
    const exit = await (await fixture('situations', { ...config, scenario: 'endedLogger' })).stop();
    return {
      'the pool closes': said(exit).includes('pool closed'),
      'it does not crash': !exit.code,
    };
  },
};

/** These need packages that only `npm run test:integration -- ecosystem` installs. */
const ECOSYSTEM_SITUATIONS: Record<string, Situation> = {
  'pm2 reloads a cluster under fresh clients': pm2Reload(false),
  'pm2 reloads a cluster under keep-alive clients': pm2Reload(true),

  async 'a command gets SIGTERM halfway'(config) {
    const app = await fixture('commander', config, { ready: 'at rows' });
    app.signal();
    await app.saw(config.stock ? 'destroy' : 'after Http');
    app.open('rows');
    const exit = await app.waitForExit();
    return {
      'it finishes, or does not exit 0': said(exit).includes('imported') || exit.code !== 0,
    };
  },
};

it.each(Object.entries(IN_ECOSYSTEM ? ECOSYSTEM_SITUATIONS : SITUATIONS))(
  '%s',
  async (_name, situation) => {
    const [stock, ours] = [await situation({ stock: true }), await situation({ stock: false })];
    // A situation in which stock Nest gets nothing right compares nothing.
    expect(Object.values(stock)).toContain(true);
    expect(ours).toEqual(Object.fromEntries(Object.keys(stock).map((wish) => [wish, true])));
  },
);
