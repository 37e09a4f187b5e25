// An app under Elastic's or New Relic's agent, each set up by its variables. A rejection is left unhandled in mid-drain.
import { createRequire } from 'node:module';
import { DrainPriority, Phase } from 'nestjs-drain';
import { boot, gate, optionsOf, say } from '../../../test/fixtures/harness.js';

const config = optionsOf('agent', 'rejects');

const load = createRequire(process.argv[1]);

async function startAgent() {
  if (config.agent === 'Elastic') return load('elastic-apm-node').start();
  const { agent } = load('newrelic');
  await new Promise((started) => agent.once('started', started));
}

class Orders {
  @DrainPriority(Phase.Jobs)
  async finish() {
    if (!config.rejects) return;
    void Promise.reject(new Error('left unhandled'));
    await gate('finish');
  }

  onApplicationShutdown() {
    say('last hook');
  }
}

void startAgent().then(() => boot({ providers: [Orders] }));
