import { sink } from '../support/http';
import { describeSink } from './roles';

describeSink('sentry', {
  builtIn: 'sentry',
  hasServer: true,
  async setUp({ through }) {
    const { dsn, errors } = await sink();
    return { config: { dsn: await through(dsn) }, received: () => errors().join() };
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
