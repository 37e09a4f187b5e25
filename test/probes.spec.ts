import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { freePort } from '../scripts/free-port.js';
import { expectClean, fixture, planIn } from './support/apps';
import { defer } from './support/cleanup';
import { call, keepAlive } from './support/http';

const ON_KUBERNETES = { KUBERNETES_SERVICE_HOST: 'set' };

async function start(config: object, more = {}) {
  const port = await freePort();
  const options = { probes: { port, host: '127.0.0.1' } };
  const app = await fixture('probes', { options, ...config }, more);
  const agent = keepAlive();
  const ask = (path: string, method = 'GET') =>
    call(`http://127.0.0.1:${port}${path}`, { agent, method });
  return { app, port, ask };
}

describe('probes', () => {
  it('are live from the init hooks to the last hook, and ready only between the boot and the signal', async () => {
    const { app, ask } = await start({ waits: true }, { ready: 'at init' });
    const look = async () => [
      (await ask('/livez')).status,
      (await ask('/readyz')).status,
      JSON.parse((await ask('/status')).body),
    ];
    const status = (stage: string, work: number) => ({
      stage,
      running: { work, providerCalls: 0, outgoing: 0 },
    });

    expect(await look()).toEqual([200, 503, status('booting', 0)]);
    app.open('init');
    await app.saw('at job');
    expect(await look()).toEqual([200, 200, status('running', 1)]);
    app.signal();
    await app.saw('stopping');
    expect(await look()).toEqual([200, 503, status('draining', 1)]);
    app.open('job');
    await app.saw('at hook');
    expect(await look()).toEqual([200, 503, status('hooks', 0)]);
    app.open('hook');
    expectClean(await app.waitForExit());
  });

  it('answer nothing else', async () => {
    const { ask } = await start({});
    const answers = [
      await ask('/livez/?verbose', 'HEAD'),
      await ask('/'),
      await ask('/livez/more'),
      await ask('/status', 'POST'),
    ];
    expect(answers.map(({ status }) => status)).toEqual([200, 404, 404, 405]);
  });

  it('cause no delay, and the plan promises none', async () => {
    const { output } = await (await start({}, { env: ON_KUBERNETES })).app.stop();
    expect(planIn(output)).not.toContain('delay');
    expect(output).toMatch(/Shutting down \(SIGTERM\)\n/);
  });

  it('do not hold a script that has finished', async () => {
    expect((await (await start({ unheld: true })).app.waitForExit()).code).toBe(0);
  });

  it('give up their port at app.close()', async () => {
    const { app, port, ask } = await start({});
    await ask('/livez');
    app.signal('SIGWINCH');
    await app.saw('closed');
    await expect(once(connect(port, '127.0.0.1'), 'connect')).rejects.toThrow('ECONNREFUSED');
  });

  it.each(['failed', 'closing'])(
    'get their port from an earlier app that is %s',
    async (earlier) => {
      const { ask } = await start({ earlier, appOptions: { abortOnError: false } });
      expect((await ask('/readyz')).status).toBe(200);
    },
  );

  it('fail the boot by name if their port is taken', async () => {
    const holder = createServer().listen(0, '127.0.0.1');
    defer(() => holder.close());
    await once(holder, 'listening');
    const { port } = holder.address() as { port: number };
    await expect(start({ options: { probes: { port, host: '127.0.0.1' } } })).rejects.toThrow(
      `probes cannot listen on port ${port}`,
    );
  });

  it('are what a readinessPath in an app that never listens points to', async () => {
    const app = await fixture('probes', { options: { readinessPath: '/readyz' } });
    expect(await app.waitForOutput(/readinessPath is not served.*probes/)).toHaveLength(1);
  });
});
