import { deepStrictEqual } from 'node:assert';
import type { Integration } from 'nestjs-drain/integration';
import { startApp } from 'nestjs-drain/testing';

export const typed: Integration = {
  name: 'mine',
  setup: (context) => context.sink({ name: 'mine', flush: (signal) => signal.aborted }),
};

declare class Consumer {
  private handle;
  stop(): Promise<void>;
}

export const withPrivateMember: Integration = {
  name: 'consumer',
  setup(context) {
    context.each<Consumer>({ has: ['stop'], needs: ['handle'] }, (consumer, name) => {
      const work = context.source({ name, stop: () => consumer.stop() });
      context.wrap(
        consumer,
        'handle',
        (handle) => (message) => work.run({ name }, () => handle(message)),
      );
    });
  },
};

async function check(): Promise<void> {
  const app = await startApp([process.execPath, 'out/main.js'], { ready: ' now' });
  const [, url] = await app.waitForOutput(/at (http\S+) now/);
  const answer = fetch(url).then((response) => response.text());
  await app.waitForOutput('request arrived');
  const { code, report } = await app.stop();
  deepStrictEqual([await answer, code, report?.ok], ['answered', 0, true]);
}
void check();
