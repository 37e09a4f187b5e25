import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describeSink } from '../conformance/roles';
import { faults, fixture, tempFolder } from '../support/apps';
import { sink } from '../support/http';

for (const name of ['winston', 'pino']) {
  describeSink(name, {
    builtIn: name,
    lastLines: /line 1 [^]*line 2000 [^]*Shutdown incomplete.*\n$/,
    async setUp() {
      const file = join(tempFolder(), 'app.log');
      return {
        config: { file },
        received: () => (existsSync(file) ? readFileSync(file, 'utf8') : ''),
      };
    },
  });
}

describe('winston', () => {
  async function stop(config: object) {
    const file = join(tempFolder(), 'app.log');
    return (await fixture('ecosystem/subjects', { subject: 'winston', file, ...config })).stop();
  }

  it('is not waited for once a hook has called close()', async () => {
    const exit = await stop({ closes: true, closer: 'close' });
    expect(faults(exit).map(({ name }) => name)).toEqual(['last fault']);
  });

  it('lets a listener of the exit log', async () => {
    const { output } = await stop({ logsAtExit: true });
    expect(output).toContain('at the exit');
    expect(output).not.toContain('write after end');
  });

  it('sends the batch of its Http transport', async () => {
    const server = await sink();
    const { hostname: host, port } = new URL(server.url);
    await stop({ batchTo: { host, port } });
    expect(server.bodies.join()).toContain('last fault');
  });
});
