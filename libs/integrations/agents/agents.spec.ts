import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:https';
import type { AddressInfo } from 'node:net';
import { buffer } from 'node:stream/consumers';
import { unzipSync } from 'node:zlib';
import { expectClean, faults, fixture, said } from '../../../test/support/apps';
import { defer } from '../../../test/support/cleanup';
import { call, sink } from '../../../test/support/http';
import { createPem } from '../../../test/support/tls';

/** Each returns the agent's variables, and what its stand-in has been sent. */
const COLLECTORS = {
  async Elastic() {
    const { url, bodies } = await sink(202);
    const env = {
      ELASTIC_APM_SERVER_URL: url,
      ELASTIC_APM_SERVICE_NAME: 'shop',
      ELASTIC_APM_CLOUD_PROVIDER: 'none',
      ELASTIC_APM_CENTRAL_CONFIG: 'false',
      ELASTIC_APM_API_REQUEST_TIME: '600s',
    };
    return { env, bodies };
  },

  async 'New Relic'() {
    const [pem, bodies] = [createPem(), []];
    const tls = { key: readFileSync(pem), cert: readFileSync(pem) };
    const server = createServer(tls, async (request, response) => {
      const bytes = await buffer(request);
      const isPacked = ['gzip', 'deflate'].includes(request.headers['content-encoding']);
      bodies.push(String(isPacked ? unzipSync(bytes) : bytes));
      response.end(JSON.stringify({ return_value: { agent_run_id: 'run' } }));
    });
    await once(server.listen(0, '127.0.0.1'), 'listening');
    defer(() => server.close().closeAllConnections());
    // Without these, the agent would ask each cloud's metadata service where it runs.
    const clouds = ['AWS', 'AZURE', 'AZUREFUNCTION', 'GCP', 'PCF', 'DOCKER', 'KUBERNETES'];
    const env = {
      NEW_RELIC_HOST: 'localhost',
      NEW_RELIC_PORT: String((server.address() as AddressInfo).port),
      NEW_RELIC_APP_NAME: 'shop',
      NEW_RELIC_LICENSE_KEY: '0'.repeat(40),
      NEW_RELIC_LOG_ENABLED: 'false',
      NODE_EXTRA_CA_CERTS: pem,
      ...Object.fromEntries(
        clouds.map((name) => [`NEW_RELIC_UTILIZATION_DETECT_${name}`, 'false']),
      ),
    };
    return { env, bodies };
  },
};

it.each(Object.keys(COLLECTORS))(
  '%s hears of a rejection in mid-drain, and the drain finishes',
  async (agent) => {
    const { env, bodies } = await COLLECTORS[agent]();
    const app = await fixture('agents', { agent, rejects: true }, { env });
    app.signal();
    await app.waitForOutput('unhandledRejection failed');
    app.open('finish');
    const exit = await app.waitForExit();
    expect(faults(exit).map(({ name }) => name)).toEqual(['unhandledRejection']);
    expect(said(exit)).toContain('last hook');
    expect(bodies.join()).toContain('left unhandled');
  },
);

it("Elastic's open request does not hold a deploy, and is not named", async () => {
  const { env } = await COLLECTORS.Elastic();
  const options = { graceMs: 600_000, lingerMs: 300_000 };
  const app = await fixture('agents', { agent: 'Elastic', adapter: 'express', options }, { env });
  await call(app.url);
  const exit = await app.stop();
  expectClean(exit);
  expect(exit.report).not.toHaveProperty('unfinished');
});
