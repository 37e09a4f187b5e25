// Tested with nest-commander 3.21.
import { exitCodeOf } from '../process/signals.js';
import type { Server } from './server.js';

/** nest-commander's service that runs the program. Commands in an HTTP app come without one. */
interface CommandRunner {
  readonly run: unknown;
  readonly setUpCommander: unknown;
  /** Private. `parseAsync` is Commander's public way to run a command. */
  readonly commander: { parseAsync(...args: unknown[]): Promise<unknown> };
}

/** nest-commander: a signal waits for the running command, and one that is cut never exits 0. */
export const nestCommander: Server = {
  names: ['nest-commander'],
  create(core) {
    let isFound = false;
    return {
      bringsWork: () => isFound,
      setup(context) {
        if (core.disabled.has('nest-commander')) return;
        context.each<CommandRunner>(
          { has: ['setUpCommander', 'run'], needs: ['commander'] },
          ({ commander }) => {
            const work = core.work.addGroup();
            let hasStarted = false;
            isFound = true;
            context.wrap(commander, 'parseAsync', (parseAsync) => async (...args) => {
              hasStarted = true;
              const entry = work.begin({ name: 'the command' });
              try {
                return await parseAsync(...args);
              } catch (error) {
                // nest-commander only prints it.
                context.fault('command', error);
                throw error;
              } finally {
                entry.end();
              }
            });
            core.waits.add('work', work, {
              name: 'command',
              run(settled) {
                const { ending } = core.state;
                const isInterrupted = ending === 'interrupt' && work.entries.size > 0;
                // Without a signal, it may be the command itself that awaits `app.close()`.
                if (isInterrupted || ending === 'close') work.cut();
                if (ending !== 'close' && !hasStarted)
                  throw new Error('The shutdown came before it could start');
                if (!isInterrupted) return settled();
                // The command is a provider's call too.
                core.work.providerCalls.cut();
                process.exitCode = exitCodeOf('SIGINT');
                throw new Error('It was interrupted by Ctrl+C');
              },
            });
          },
        );
      },
    };
  },
};
