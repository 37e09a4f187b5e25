import type { ClientRequest } from 'node:http';
import type { Integration } from '../../kit/src/contract/built-in.js';
import { OPTIONAL_FLUSH_MS } from '../../kit/src/limits.js';
import { loadedExports } from '../../kit/src/loaded-modules.js';
import { log } from '../../kit/src/log.js';

interface Agent {
  readonly name: string;
  /** Gives it an error, and resolves once that is queued. */
  report(error: unknown): unknown;
  flush(): Promise<unknown>;
}

interface Elastic {
  isStarted?(): boolean;
  captureError(error: unknown, options: { handled: boolean }, done: () => void): void;
  flush(done: () => void): void;
}

interface NewRelic {
  noticeError?(error: unknown): void;
  shutdown(options: { collectPendingData: boolean }, done: () => void): void;
}

function findAgents(): Agent[] {
  const elastic = loadedExports(/[\\/]elastic-apm-node[\\/]index\.js$/) as Elastic[];
  const newRelic = loadedExports(/[\\/]newrelic[\\/]index\.js$/) as NewRelic[];
  return [
    ...elastic
      .filter((agent) => agent.isStarted?.())
      .map((agent) => ({
        name: 'Elastic',
        // With a callback, it sends the error at once.
        report: (error: unknown) =>
          new Promise<void>((done) => agent.captureError(error, { handled: false }, done)),
        flush: () => new Promise<void>((done) => agent.flush(done)),
      })),
    ...newRelic
      .filter((agent) => 'noticeError' in agent)
      .map((agent) => ({
        name: 'New Relic',
        report: (error: unknown) => agent.noticeError?.(error),
        flush: () =>
          new Promise<void>((done) => agent.shutdown({ collectPendingData: true }, done)),
      })),
  ];
}

/**
 * Elastic and New Relic hear of a rejection only if nothing listens for `unhandledRejection`, and a
 * drain must listen. To raise it as an uncaught exception would make Elastic exit. So they are told
 * through their own API. This only makes up for that listener, so `disable` has no name for it.
 */
export const agents: Integration = {
  name: 'monitoring agents',
  setup(context) {
    const told = new Map<string, { agent: Agent; reports: unknown[] }>();
    context.sink({
      name: 'monitoring agents',
      at: 'report',
      onFault(name, error) {
        if (name !== 'unhandledRejection' && name !== 'uncaughtException') return;
        for (const agent of findAgents()) {
          const reports = [...(told.get(agent.name)?.reports ?? []), agent.report(error)];
          told.set(agent.name, { agent, reports });
        }
      },
      flush: () =>
        Promise.all(
          [...told.values()].map(async ({ agent, reports }) => {
            const flushed = Promise.all(reports).then(() => agent.flush());
            if (await context.wait(flushed, { ms: OPTIONAL_FLUSH_MS, silent: true })) return;
            log.warn(`The uncaught errors of this shutdown may not have reached ${agent.name}`);
          }),
        ),
    });
  },
};

/** The requests of New Relic, and Datadog's for its telemetry and its settings. */
const AGENT_PATH = /^\/(agent_listener\/|telemetry\/proxy\/api\/v2\/apmtelemetry|v0\.7\/config$)/;
/** Elastic's agent and OpenTelemetry's exporters say who they are. */
const AGENT_NAME = /^(apm-agent-nodejs|OTel-OTLP-Exporter)/;

export function isAgentRequest(request: ClientRequest): boolean {
  return (
    AGENT_PATH.test(request.path) ||
    AGENT_NAME.test(String(request.getHeader('user-agent'))) ||
    request.hasHeader('datadog-meta-lang')
  );
}
