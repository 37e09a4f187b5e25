import { warnMissingSeam } from '../../support/log.js';
import type { Host } from '../../contract/integration.js';
import type { Worker } from './internals.js';

type Processor = string | URL | (() => unknown) | { autorun?: boolean };

/** The prefix of the tokens that `getQueueToken` makes. */
const QUEUE_TOKEN = 'BullQueue_';

function inLongForm(processor: Processor): { autorun?: boolean } {
  if (typeof processor === 'function') return { callback: processor } as object;
  if (typeof processor === 'string' || 'href' in processor) return { path: processor } as object;
  return processor;
}

/**
 * The workers of `registerQueue({ processors })` live in a closure of the queue's factory, and
 * start with it, before the pid file is held or a signal is heard. So the factory is given a
 * list whose `map` shows what it built, and the workers are built stopped.
 */
export function catchInlineWorkers(
  host: Host,
  onWorker: (worker: Worker, autorun: boolean) => void,
): void {
  for (const { providers, metatype } of host.modules.values()) {
    if (metatype.name !== 'BullModule') continue;
    for (const [token, wrapper] of providers) {
      const factory = wrapper.metatype as ((options: object) => unknown) | null;
      if (!factory || typeof token !== 'string' || !token.startsWith(QUEUE_TOKEN)) continue;

      host.patches.set(wrapper, 'metatype', (options: { processors?: Processor[] }): unknown => {
        if (!options.processors?.length) return factory(options);
        const wanted = options.processors.map(inLongForm);
        let isCaught = false;
        const map = (build: (processor: object) => Worker | undefined): unknown[] =>
          wanted.map((processor) => {
            isCaught = true;
            const worker = build({ ...processor, autorun: false });
            if (worker) onWorker(worker, processor.autorun ?? true);
            return worker;
          });
        const queue: unknown = factory({
          ...options,
          processors: Object.assign([...wanted], { map }),
        });
        if (!isCaught) warnMissingSeam(`The workers of ${token}`);
        return queue;
      });
    }
  }
}
