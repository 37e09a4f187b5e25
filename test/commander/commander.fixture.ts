import { Command, CommandFactory, CommandRunner } from 'nest-commander';
import { gate, optionsOf, rootModule, say } from '../fixtures/harness.js';

const config = optionsOf('fails', 'slowStart');

@Command({ name: 'import' })
class Import extends CommandRunner {
  async run() {
    await gate('rows');
    if (config.fails) throw new Error('a bad row');
    say('imported');
  }

  onModuleDestroy() {
    say('destroy');
  }
}

async function main() {
  process.argv.push('import');
  const app = await CommandFactory.createWithoutRunning(rootModule({ providers: [Import] }), [
    'log',
    'warn',
    'error',
  ]);
  app.enableShutdownHooks();
  if (config.slowStart) await gate('start');
  await CommandFactory.runApplication(app);
  await app.close();
}
void main();
