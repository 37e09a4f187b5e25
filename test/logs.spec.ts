import { fixture, itOnce } from './support/apps';

describe('the last log lines', () => {
  itOnce.each(['nest', 'pino', 'pino transport', 'pino async', 'pino multistream'])(
    'arrive whole on a pipe with %s',
    async (logger) => {
      const app = await fixture(
        'process',
        { scenario: 'logs', logger },
        { wrapper: ['bash', '-c', SLOW_PIPE, 'bash'] },
      );
      const exit = await app.stop();
      expect(exit.code).toBe(0);
      expect(exit.output.match(/line \d+ x{200} end/g)).toHaveLength(3_000);
      expect(exit.output).toMatch(/Shutdown complete.*\n$/);
    },
  );
});

/** The shell reads a byte at a time, so the pipe is full when the app wants to exit. */
const SLOW_PIPE = 'exec "$@" > >(while IFS= read -r line; do printf "%s\\n" "$line"; done)';
