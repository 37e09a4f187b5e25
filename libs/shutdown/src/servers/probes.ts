import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { State } from '../../../kit/src/contract/state.js';
import { describeError } from '../../../kit/src/contract/report.js';
import { Patches } from '../../../kit/src/patches.js';
import type { Core, Server } from './server.js';

function stageOf({ boot, shutdown }: State): string {
  if (shutdown !== 'not started') return shutdown;
  return boot === 'booted' ? 'running' : 'booting';
}

/** Anyone who can reach the port can read these, so they hold no name, id or payload. */
const ROUTES = new Map<string, (core: Core, stage: string) => [status: number, body: object]>([
  ['/livez', (_core, stage) => [200, { stage }]],
  ['/readyz', (_core, stage) => [stage === 'running' ? 200 : 503, { stage }]],
  ['/status', ({ summary }, stage) => [200, { stage, running: summary.counts() }]],
]);

function answer(
  core: Core,
  { url = '', method = '' }: IncomingMessage,
  response: ServerResponse,
): void {
  const route = ROUTES.get(url.replace(/\/?(\?.*)?$/, ''));
  if (!route) return void response.writeHead(404).end();
  if (!['GET', 'HEAD'].includes(method))
    return void response.writeHead(405, { allow: 'GET, HEAD' }).end();
  const [status, body] = route(core, stageOf(core.state));
  response.writeHead(status, { 'content-type': 'application/json', 'cache-control': 'no-store' });
  response.end(JSON.stringify(body));
}

/** Neither it nor its connections hold the process, so a script that has finished still ends. */
async function listen(core: Core, patches: Patches): Promise<void> {
  const { probes } = core.settings;
  if (!probes) return;
  const server = createServer();
  server.on('connection', (socket) => socket.unref());
  patches.onRestore(() => server.close().closeAllConnections());
  // It is needed to the end, but a hot reload may ask for its port.
  core.ports.add(server, () => true);
  try {
    // A server that has a handler as it listens is taken for one of the app's own.
    server
      .listen(probes.port, probes.host)
      .on('request', (request, response) => answer(core, request, response));
    await once(server, 'listening');
  } catch (cause) {
    throw new Error(
      `ShutdownModule: probes cannot listen on port ${probes.port}: ${describeError(cause).message}. ` +
        'Free the port, or change probes.port or probes.host.',
      { cause },
    );
  }
  server.unref();
}

/** The read-only server of the `probes` option. No balancer sends work to it, so it causes no delay. */
export const probes: Server = {
  names: [],
  create(core) {
    const patches = new Patches();
    const close = (): void => patches.restore();
    core.patches.onRestore(close);
    return {
      beforeInit: () => listen(core, patches),
      onBootFailed: close,
      bringsWork: () => false,
    };
  },
};
