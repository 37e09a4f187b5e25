import type { DrainContext } from '../drain-priority.decorator.js';
import { Turn } from '../engine/drain.js';
import { marksOf, type Marks } from '../options/drain-marks.js';
import { className, type Provider } from '../nest/providers.js';
import type { Host, Integration } from '../contract/integration.js';

/** The app's own drains: classes and methods with `@DrainPriority`. */
export function decorated(host: Host): Integration {
  function addDrains(provider: Provider, marks: Marks, isWorker: boolean): void {
    const { instance } = provider;
    const owner = className(provider);

    for (const [method, { priority, name, timeoutMs }] of marks) {
      const key = method ?? 'onModuleDestroy';
      const drain = Reflect.get(instance, key) as ((context?: DrainContext) => unknown) | undefined;
      if (method === undefined && isWorker && !drain) continue;
      if (typeof drain !== 'function') {
        throw new Error(
          `@DrainPriority on ${owner}: there is nothing to drain, as it has no ${String(key)}() method. ` +
            'Add one, or put the decorator on the method that should run.',
        );
      }
      if (provider.requestScoped) {
        throw new Error(
          `@DrainPriority on ${owner}: it is request-scoped, or depends on a provider that is, ` +
            'so it has no instance to drain. Move the drain to a singleton provider.',
        );
      }
      if (method === undefined && marks.has(key)) continue;

      host.claimHook(instance, String(key));
      host.add({
        name: name ?? `${owner}.${String(key)}`,
        priority,
        turn: Turn.App,
        timeoutMs,
        run: ({ signal }) =>
          method === undefined
            ? drain.call(instance)
            : drain.call(instance, { signal, reason: host.reason }),
      });
    }
  }

  return {
    discover(providers) {
      const workers = new Set(providers.named('WorkerHost'));
      for (const provider of providers.all) {
        const marks = marksOf(provider.instance);
        if (marks) addDrains(provider, marks, workers.has(provider));
      }
    },
  };
}
