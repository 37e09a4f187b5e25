import type { Integration } from '../../kit/src/contract/built-in.js';

/** `HealthCheckExecutor`, or up to version 11 `GracefulShutdownService`. All but the hook is private. */
interface Service {
  beforeApplicationShutdown(signal?: string): unknown;
  readonly logger: unknown;
  /** On the first, which fails the check. */
  readonly executeHealthIndicators: unknown;
  isShuttingDown: boolean;
  /** On the one that sleeps, in one of two places. */
  readonly options?: { gracefulShutdownTimeoutMs?: unknown };
  readonly gracefulShutdownTimeoutMs?: unknown;
}

/** Terminus 10 to 12: its check fails at the signal, and its sleep becomes the delay, while the port is open. */
export const terminus: Integration = {
  name: 'terminus',
  setup(context) {
    let isInUse = false;
    context.each<Service>(
      { has: ['executeHealthIndicators'], needs: ['isShuttingDown'] },
      (executor) => {
        isInUse = true;
        context.atSignal(() => (executor.isShuttingDown = true));
      },
    );
    if (!isInUse) return;
    context.each<Service>({ has: ['beforeApplicationShutdown', 'logger'] }, (service) => {
      const sleepMs = Number(
        service.gracefulShutdownTimeoutMs ?? service.options?.gracefulShutdownTimeoutMs,
      );
      // An app's own class may keep Terminus's options too.
      if (!(sleepMs > 0) || !service.beforeApplicationShutdown.toString().includes('Awaiting '))
        return;
      context.delay("Terminus's gracefulShutdownTimeoutMs", sleepMs);
      context.wrap(service, 'beforeApplicationShutdown', () => () => undefined);
    });
  },
};
