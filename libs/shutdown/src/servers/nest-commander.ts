import { Turn } from '../engine/drain.js';
import { Phase } from '../engine/phase.js';
import { WorkSet } from '../engine/ledger.js';
import { exitCodeOf, isCtrlC } from '../process/signals.js';
import type { Host, Integration } from '../contract/integration.js';

/** Commander's `Command`. */
interface Program {
  parseAsync(...args: unknown[]): Promise<unknown>;
}

/** nest-commander: a signal waits for the running command, and one that is cut never exits 0. */
export function nestCommander(host: Host): Integration {
  function adopt(program: Program): void {
    const running = new WorkSet();
    let hasStarted = false;
    host.patches.wrap(program, 'parseAsync', (parseAsync) => async (...args) => {
      hasStarted = true;
      try {
        return await running.during({ name: 'the command' }, parseAsync(...args));
      } catch (error) {
        // nest-commander only prints it.
        host.fail('command', error);
        throw error;
      }
    });
    host.add({
      name: 'command',
      priority: Phase.Jobs,
      turn: Turn.BuiltIn,
      pending: () => running.names(),
      run() {
        // A command may await `app.close()` itself.
        if (!host.isEnding) return undefined;
        if (!hasStarted) throw new Error('The shutdown came before the command could start');
        if (running.size === 0 || !isCtrlC(host.reason)) return running.idle();
        process.exitCode = exitCodeOf('SIGINT');
        throw new Error('It was interrupted by Ctrl+C');
      },
    });
  }

  return {
    discover(providers) {
      type Runner = { commander: Program };
      for (const { commander } of providers.instances<Runner>('CommandRunnerService', 'commander'))
        adopt(commander);
    },
  };
}
