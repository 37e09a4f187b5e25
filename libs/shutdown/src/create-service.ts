import type { Coordinator } from './app/coordinator.js';
import { describeError } from '../../kit/src/contract/report.js';
import { secondsHint, show } from './options/checks.js';
import { checkDrainOptions } from './options/drain-options.js';
import type { ShutdownService } from './shutdown.service.js';
import { log } from '../../kit/src/log.js';
import { isThenable } from '../../kit/src/objects.js';
import { trackResult } from './tracking/track-result.js';

export function createService(coordinator: Coordinator): ShutdownService {
  return {
    get isShuttingDown() {
      return coordinator.state.isStopping;
    },
    get inFlightRequests() {
      return coordinator.servers.reduce((count, one) => count + (one.inFlightRequests?.() ?? 0), 0);
    },
    stopSignal: coordinator.stopSignal,
    deadlineSignal: coordinator.work.tracked.signal,
    finished: coordinator.finished,

    track(name, promise) {
      if (typeof name !== 'string' || !isThenable(promise)) {
        throw new Error(
          "ShutdownService.track: give a name and a promise, as in track('mail', send()).",
        );
      }
      const tracked = trackResult(
        coordinator.work.tracked,
        { name },
        Promise.resolve(promise),
        true,
      );
      // This marks a rejection as handled, so it is logged and reported here instead.
      tracked.catch((error: unknown) => {
        log.error(`Tracked promise "${name}" was rejected: ${describeError(error).message}`, error);
        coordinator.sinks.tell(name, error);
      });
      return tracked;
    },

    register({ priority, ...rest }, drain) {
      const where = 'ShutdownService.register';
      const { name, timeoutMs } = checkDrainOptions(where, priority, rest);
      if (!name) throw new Error(`${where}: name is missing. Give the name to report it under.`);
      if (typeof drain !== 'function') {
        throw new Error(`${where}: the drain of "${name}" is ${show(drain)}. Give a function.`);
      }
      const hint = secondsHint(`The drain "${name}": timeoutMs`, timeoutMs);
      if (hint) log.warn(hint);
      return coordinator.steps.add(
        'app',
        {
          name,
          timeoutMs,
          run: ({ signal }) => drain({ signal, reason: coordinator.state.reason }),
        },
        priority,
      );
    },

    shutdown: (reason = 'shutdown()') => coordinator.process.exit(String(reason)),
  };
}
