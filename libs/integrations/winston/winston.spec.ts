import { join } from 'node:path';
import { describeLogger } from '../../../test/conformance/logger';
import { faults, fixture, tempFolder } from '../../../test/support/apps';
import { sink } from '../../../test/support/http';

describeLogger('winston');

describe('winston', () => {
  async function stop(config: object) {
    const file = join(tempFolder(), 'app.log');
    return (await fixture('winston', { file, ...config })).stop();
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
