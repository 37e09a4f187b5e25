import type { Integration } from '../../../kit/src/contract/integration.js';
import type { PhaseName } from '../../../kit/src/contract/phase.js';
import type { ShutdownReport } from '../../../kit/src/contract/report.js';

/** Every time is in milliseconds. */
export interface ShutdownOptions {
  /**
   * The whole budget, the delay included. `Infinity` waits for all work and has no watchdog.
   * Default: 25 000, and 8 500 on Cloud Run. `SHUTDOWN_GRACE_MS` overrides it.
   */
  graceMs?: number;
  /**
   * How long requests are still served after readiness fails, since balancers learn late.
   * Skipped by `app.close()` and by an app that does not listen. Default: 0; on Kubernetes
   * 5 000, or half of what the phases' timeouts leave if that is less. `SHUTDOWN_DELAY_MS` overrides it.
   */
  delayMs?: number;
  /**
   * How long after `graceMs` the watchdog exits with 1. The platform's window must be longer
   * than the two together. Default: 2 000, and 1 000 on Cloud Run.
   */
  forceExitMarginMs?: number;
  /**
   * How long a deploy waits for something that may be endless, such as an outgoing request or a
   * poller. What is left is listed in the report's `unfinished`. 0 is allowed. Default: 5 000.
   */
  lingerMs?: number;
  /**
   * How long after `Intake` a GET event stream that is still sending is awaited. One that is silent
   * for `lingerMs` ends sooner, and none ends while other work runs. Default: 10 000.
   */
  streamGraceMs?: number;
  /** A phase's `timeoutMs` is both its cap and the time that earlier phases leave for it. */
  phases?: Partial<Record<PhaseName, { timeoutMs?: number }>>;
  /**
   * A path that answers 200 once booted, and 503 from the first instant of a shutdown.
   * It ignores the global prefix, middleware, guards and throttling. Default: none.
   */
  readinessPath?: string;
  /**
   * For an app with no HTTP server: a small one that answers `/livez`, `/readyz` and `/status`.
   * Without `host` it listens on all interfaces, since a kubelet probes the pod's address. Default: none.
   */
  probes?: { port: number | string; host?: string };
  /** Exact paths that never get 503 and are never awaited, such as metrics. Default: none. */
  exemptPaths?: readonly string[];
  /**
   * What a new connection meets after the delay. A proxy retries a closed port, and passes a 503 on
   * to its client. Default: `close`, or `503` with `exemptPaths`, which need the port.
   */
  lateRequests?: 'close' | '503';
  /**
   * Drains and exits with 1 on an uncaught exception or an unhandled rejection. A function is
   * also called with the error. Default: false.
   */
  shutdownOnUncaught?: boolean | ((error: unknown) => unknown);
  /**
   * Awaits the `async` methods of every class provider, but for calls that began during the boot.
   * By default a deploy waits until a call is `lingerMs` old, runs the hooks, and then waits for the
   * rest, which is `{ afterHooks: true }`. With `true` or `{ except }`, every shutdown awaits them
   * before the hooks. `except` takes classes, and names as the log prints them: `'Poller'` or `'Poller.sleep'`.
   */
  trackProviders?:
    | boolean
    | {
        except?: readonly (string | (abstract new (...args: never[]) => unknown))[];
        afterHooks?: boolean;
      };
  /** Holds this file while running, and refuses a second instance on the host. Default: none. */
  pidFile?: string;
  /** Receives the report after the database has closed. Awaited for 5 s at most. */
  onReport?: (report: ShutdownReport) => unknown;
  /** Writes the report to this file as JSON. `SHUTDOWN_REPORT_FILE` overrides it. */
  reportFile?: string;
  /**
   * Built-in integrations to switch off, by their library's name, such as `typeorm`. In
   * `forRootAsync` it stands beside the factory. Default: none.
   */
  disable?: readonly string[];
  /**
   * Integrations of your own, for libraries that have no built-in one. In `forRootAsync` it stands
   * beside the factory. Default: none.
   */
  integrations?: readonly Integration[];
}
