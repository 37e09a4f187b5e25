import * as Sentry from '@sentry/nestjs';
import { Phase } from 'nestjs-drain';
import { drain, fail } from '../../../test/fixtures/drains.js';
import { boot, optionsOf, say } from '../../../test/fixtures/harness.js';
import { sink } from '../../../test/fixtures/roles.js';

const config = optionsOf('burst', 'dsn', 'failing', 'isLimited', 'subject');

Sentry.init({ dsn: config.dsn });

async function withDrains() {
  if (config.isLimited) {
    Sentry.captureException(new Error('over the quota'));
    await Sentry.flush();
  }
  const burst = drain('burst', Phase.Jobs, () => {
    for (let count = 0; count < (config.burst ?? 0); count++)
      Sentry.captureMessage(`event ${count}`);
  });
  const failing = [
    drain('early', Phase.Jobs, () => fail('before the flush')),
    drain('late', Phase.Database, () => fail('after the flush')),
  ];
  const capturing = drain('capture', Phase.Telemetry, () =>
    Sentry.captureException(new Error('last words')),
  );
  await boot({
    providers: [
      capturing,
      burst,
      drain('next', Phase.Database, () => say('database')),
      ...(config.failing ? failing : []),
    ],
  });
}

void (config.subject ? sink({ close: () => Sentry.close(1_000) }) : withDrains());
