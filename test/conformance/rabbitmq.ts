import { start } from './roles';
import { faults, said, SHORT_GRACE } from '../support/apps';

/**
 * What every consumer of RabbitMQ must do. `subjectWith` is given options for the queue. The consumer
 * may wait for a reply's confirmation for as long as `replyGraceMs` allows.
 */
export function describeRabbitConsumer(
  name: string,
  subjectWith: (options?: object) => Parameters<typeof start>[1],
  replyGraceMs: number,
) {
  const subject = subjectWith();
  describe(`${name}, as a consumer of RabbitMQ`, () => {
    it('stops at the signal, before the delay', async () => {
      const options = { graceMs: 600_000, delayMs: 300_000 };
      const { app, driver } = await start(name, subject, { options });
      await driver.isListening(true);
      app.signal();
      await driver.isListening(false);
      expect(await (await driver.publish('late'))()).toBe('returned');
      expect(said(app)).not.toContain('after Intake');
    });

    it('returns the message of a handler that ignores the deadline, and no other', async () => {
      const { app, driver } = await start(name, subject, { options: SHORT_GRACE });
      const [deaf, first] = [await driver.publish('deaf'), await driver.publish('first')];
      await Promise.all([app.saw('at deaf'), app.saw('at first')]);
      app.signal();
      await app.saw('stopping');
      app.open('first');
      const exit = await app.waitForExit();
      expect([exit.code, await deaf(), await first()]).toEqual([1, 'returned', 'acknowledged']);
      expect(faults(exit)).toMatchObject([{ pending: { count: 1 } }]);
    });

    it.each(['stopped', 'frozen'])(
      'is not ok when a reply meets a broker that has %s',
      async (state) => {
        const { app, driver, server } = await start(name, subject, {
          options: { graceMs: replyGraceMs },
        });
        await driver.publish('first');
        await app.saw('at first');
        server.become[state]();
        app.signal();
        await app.saw('stopping');
        app.open('first');
        const exit = await app.waitForExit();
        expect([exit.code, exit.report.ok]).toEqual([1, false]);
        expect(exit.output).not.toMatch(/unhandledRejection|uncaughtException/);
      },
    );

    it('serves a queue that would go with its consumer through the delay', async () => {
      const temporary = subjectWith({ queueOptions: { autoDelete: true } });
      const { app, driver } = await start(name, temporary, {
        options: { graceMs: 600_000, delayMs: 300_000 },
      });
      await driver.isListening(true);
      app.signal();
      await app.waitForOutput('waiting for the delay');
      await driver.publish('first');
      await expect(app.saw('at first')).resolves.toBeDefined();
    });
  });
}
