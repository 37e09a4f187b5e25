import { start } from '../conformance/roles';
import { expectClean, said } from '../support/apps';
import { redis } from '../support/stores';
import { subjectOf } from './drivers';

export const doneBy = ({ prefix }) => redis().lrange(`${prefix}:done`, 0, -1);

/** Sends a message every few milliseconds, from well before the app's signal until its exit. */
export async function stopUnderTraffic({ app, driver }, kinds: string[], sibling?) {
  const sent = new Map<string, Promise<() => Promise<string>>>();
  await driver.isListening?.(true);
  const traffic = setInterval(() => {
    if (sent.size === 2_000) return;
    const id = `m${sent.size}`;
    [app, sibling].forEach((one) => one?.open(id));
    sent.set(id, driver.publish(id, kinds[sent.size % kinds.length]));
  }, 15);
  const exit = await app
    .waitForOutput(/@ past m[^]*@ past m[^]*@ past m/)
    .then(() => app.stop())
    .finally(() => clearInterval(traffic));
  await Promise.all(sent.values());
  return { sent, exit };
}

/** One of two instances stops. Every message is done once, and every request is answered. */
export function itLosesNothingUnderTraffic(name: string, connect) {
  it.each([
    ['hybrid', { adapter: 'express' }, false],
    ["standalone, with Nest's gracefulShutdown", {}, true],
  ])(
    `${name}, %s, loses and repeats nothing under traffic`,
    async (_kind, config, gracefulShutdown) => {
      const options = { gracefulShutdown, gracePeriod: 600_000 };
      const run = await start(
        name,
        subjectOf('transport', (tools) => connect(tools, options), config),
        {},
      );
      const sibling = await run.startAnother();
      const { sent, exit } = await stopUnderTraffic(run, ['request', 'event'], sibling);
      expectClean(exit);

      const left = [...sent.keys()].filter((id) => !said(exit).includes(`past ${id}`));
      await Promise.all(left.map((id) => sibling.saw(`at ${id}`)));
      expectClean(await sibling.stop());
      expect((await doneBy(run)).sort()).toEqual([...sent.keys()].sort());
      for (const outcome of sent.values()) expect(await (await outcome)()).toBe('acknowledged');
    },
  );
}
