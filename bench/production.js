// @ts-check
// How the chaos runs and the rolling deploys start test/fixtures/production.ts.
import { once } from 'node:events';
import { createServer } from 'node:http';

export const PRODUCTION_APP = 'build/bundled/production.js';
export const AGENTS = /** @type {const} */ (['Sentry', 'OpenTelemetry']);
/** The app writes one row there for each piece of work that it finishes. */
export const CREATE_TABLE = 'CREATE TABLE done (run text, item text)';

/** A stand-in for Sentry, and for an OpenTelemetry collector. It counts what it is sent. */
export async function startCollector() {
  let exports = 0;
  const server = createServer((request, response) =>
    request.resume().on('end', () => {
      exports++;
      response.end('{}');
    }),
  );
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return {
    host: `127.0.0.1:${/** @type {import('node:net').AddressInfo} */ (server.address()).port}`,
    exports: () => exports,
    stop: () => server.close().closeAllConnections(),
  };
}

/** Under Jest, the fixtures are built already, and their compiler cannot be loaded. */
export async function buildProductionApp() {
  await (await import('../test/support/build-fixtures.js')).default();
}
