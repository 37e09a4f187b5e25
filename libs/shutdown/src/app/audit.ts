import type { AuditResult } from '../contract/journal.js';
import type { Provider } from '../nest/container.js';
import { isThenable } from '../support/objects.js';
import type { Patches } from '../support/patches.js';
import { wrapAsyncMethods } from './provider-calls.js';

interface Host {
  readonly isBooted: boolean;
  readonly patches: Patches;
  readonly hooks: { readonly haveBegun: boolean };
}

const sorted = (names: Iterable<string>): string[] => [...new Set(names)].sort();

/** Watches providers' `async` methods and waits for none, so the app shuts down as it would unwatched. */
export class Audit {
  private readonly running = new Set<{ name: string; isFromBoot: boolean }>();
  private readonly broken = new Set<string>();
  private readonly called = new Set<string>();

  constructor(private readonly host: Host) {}

  watch(provider: Provider): void {
    wrapAsyncMethods(provider, this.host.patches, (method, name) => {
      const note = (result: PromiseLike<unknown>): unknown => this.note(name, result);
      return function (this: unknown, ...args: unknown[]): unknown {
        const result: unknown = method.apply(this, args);
        return isThenable(result) ? note(result) : result;
      };
    });
  }

  /** `unfinished` is what the report names already. */
  result(unfinished: readonly string[]): AuditResult {
    const running = (isFromBoot: boolean): string[] =>
      [...this.running].filter((call) => call.isFromBoot === isFromBoot).map(({ name }) => name);
    return {
      cut: sorted([...running(false).filter((name) => !unfinished.includes(name)), ...this.broken]),
      loops: sorted(running(true)),
      called: sorted(this.called),
    };
  }

  private note(name: string, result: PromiseLike<unknown>): unknown {
    const { isBooted, hooks } = this.host;
    const call = { name, isFromBoot: !isBooted };
    const isBeforeHooks = isBooted && !hooks.haveBegun;
    if (isBeforeHooks) this.called.add(name);
    this.running.add(call);
    return result.then(
      (value) => (this.running.delete(call), value),
      (error: unknown) => {
        this.running.delete(call);
        if (isBeforeHooks && hooks.haveBegun) this.broken.add(name);
        throw error;
      },
    );
  }
}
