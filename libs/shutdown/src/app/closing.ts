import type { Closable, Resource } from '../contract/integration.js';
import { Overrun, Turn, type Drain } from '../engine/drain.js';
import { Phase } from '../engine/phase.js';
import { HOOK_NAMES, type NestHooks } from '../nest/hooks.js';
import { clock, CLOSE_CAP_MS, sleep } from '../support/clock.js';
import type { AnyFunction, Patches } from '../support/patches.js';

const PLACES = {
  connections: { priority: Phase.Connections, turn: Turn.BuiltIn, timeoutMs: CLOSE_CAP_MS },
  // After the app's own drains of that priority, which may still write.
  database: { priority: Phase.Database, turn: Turn.Last, timeoutMs: 4_000 },
};
const BUSY_CHECK_EVERY_MS = 10;

/** Keeps Nest's hooks from closing something that a later step closes. */
export function putOffCloses(
  { replaces = [] }: Closable,
  hooks: NestHooks,
  patches: Patches,
): void {
  for (const [target, method] of replaces) {
    if (HOOK_NAMES.includes(method)) hooks.claim(target, method);
    else {
      patches.wrap(
        target as Record<string, AnyFunction>,
        method,
        (close) =>
          (...args: unknown[]): unknown =>
            hooks.isRunning ? Promise.resolve() : close(...args),
      );
    }
  }
}

/** The drain that closes a resource: a bounded wait for its users, the close, and the cut if need be. */
export function closingDrain(resource: Resource, guard: (act: () => void) => void): Drain {
  const place = PLACES[resource.phase];
  const busy = (): string[] => resource.busy?.() ?? [];
  const cut = (): void => guard(() => resource.cut?.());
  return {
    ...place,
    name: resource.name,
    timeoutMs: resource.timeoutMs ?? place.timeoutMs,
    pending: () => (busy().length > 0 ? busy() : [resource.waitsFor ?? 'its close to end']),
    async run({ signal, budgetMs }) {
      signal.addEventListener('abort', cut);
      const waitEndsAt = clock.now() + budgetMs / 2;
      while (busy().length > 0 && clock.now() < waitEndsAt) await sleep(BUSY_CHECK_EVERY_MS);
      const abandoned = busy();
      if (abandoned.length > 0) cut();
      await resource.close?.();
      if (abandoned.length > 0) throw new Overrun(abandoned);
    },
  };
}
