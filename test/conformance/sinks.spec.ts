import { sink } from '../support/http';
import { describeSink } from './roles';

// telemetry.spec.ts has Sentry's outages.
describeSink('sentry', {
  builtIn: 'sentry',
  async setUp() {
    const { dsn, errors } = await sink();
    return { config: { dsn }, received: () => errors().join() };
  },
});

describeSink('opentelemetry', {
  builtIn: 'opentelemetry',
  hasServer: true,
  async setUp({ through }) {
    const { url, bodies } = await sink();
    return { config: { url: await through(url) }, received: () => bodies.join() };
  },
});
