import type { DrainContext } from '../options/drain-context.js';
import { Phase } from '../../../kit/src/contract/phase.js';
import { className, type Provider } from '../nest/container.js';
import { secondsHint } from '../options/checks.js';
import { marksOf } from '../options/drain-marks.js';
import { log } from '../../../kit/src/log.js';
import type { NestHooks } from './hooks.js';
import type { Basics } from './steps.js';

/**
 * Adds the drains that `@DrainPriority` has put on a provider, and throws for one that cannot run.
 * On the owner of a source, the class's priority is also that of its work.
 */
export function addDecoratedDrains(
  provider: Provider,
  ownsWork: boolean,
  app: Basics & { hooks: NestHooks },
): void {
  const { instance, prototype } = provider;
  const marks = prototype && marksOf(prototype);
  if (!marks) return;
  const owner = className(provider);
  const where = `@DrainPriority on ${owner}`;

  for (const [method, { priority, name, timeoutMs }] of marks) {
    const key = method ?? 'onModuleDestroy';
    const drain = Reflect.get(instance, key) as ((context?: DrainContext) => unknown) | undefined;
    const hint = secondsHint(`${where}: timeoutMs`, timeoutMs);
    if (hint) log.warn(hint);
    if (method === undefined && ownsWork) {
      if (priority >= Phase.Services) {
        throw new Error(
          `${where}: priority (${priority}) would leave its jobs running while hooks close what they use. ` +
            `Give one below Phase.Services (${Phase.Services}), or put the decorator on a method.`,
        );
      }
      if (!drain) continue;
    }
    if (typeof drain !== 'function') {
      throw new Error(
        `${where}: there is nothing to drain, as it has no ${String(key)}() method. ` +
          'Add one, or put the decorator on the method that should run.',
      );
    }
    if (provider.requestScoped) {
      throw new Error(
        `${where}: it is request-scoped, or depends on a provider that is, ` +
          'so it has no instance to drain. Move the drain to a singleton provider.',
      );
    }
    if (method === undefined && marks.has(key)) continue;

    app.hooks.claim(instance, String(key));
    app.steps.add(
      'app',
      {
        name: name ?? `${owner}.${String(key)}`,
        timeoutMs,
        run: ({ signal }) =>
          method === undefined
            ? drain.call(instance)
            : drain.call(instance, { signal, reason: app.state.reason }),
      },
      priority,
    );
  }
}
