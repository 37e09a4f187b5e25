import { Turn } from './engine/drain.js';
import { inFlightRequests } from './servers/http/index.js';
import { show } from './options/checks.js';
import { checkDrainOptions } from './options/drain-options.js';
import type { ShutdownService } from './shutdown.service.js';
import type { Coordinator } from './app/coordinator.js';
import { isThenable } from './engine/ledger.js';

export function createService(coordinator: Coordinator): ShutdownService {
  return {
    get isShuttingDown() {
      return coordinator.isStopping;
    },
    get inFlightRequests() {
      return inFlightRequests(coordinator);
    },
    stopSignal: coordinator.stopSignal,
    deadlineSignal: coordinator.deadlineSignal,
    finished: coordinator.finished,

    track(name, promise) {
      if (typeof name === 'string' && isThenable(promise)) {
        return coordinator.tracked.track(name, promise);
      }
      throw new Error(
        "ShutdownService.track: give a name and a promise, as in track('mail', send()).",
      );
    },

    register({ priority, ...rest }, drain) {
      const where = 'ShutdownService.register';
      const { name, timeoutMs } = checkDrainOptions(where, priority, rest);
      if (!name) throw new Error(`${where}: name is missing. Give the name to report it under.`);
      if (typeof drain !== 'function') {
        throw new Error(`${where}: the drain of "${name}" is ${show(drain)}. Give a function.`);
      }
      return coordinator.add({
        name,
        priority,
        timeoutMs,
        turn: Turn.App,
        run: ({ signal }) => drain({ signal, reason: coordinator.reason }),
      });
    },

    shutdown: (reason = 'shutdown()') => coordinator.process.exit(String(reason)),
  };
}
