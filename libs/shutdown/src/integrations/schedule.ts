import { Turn } from '../engine/drain.js';
import { Phase } from '../engine/phase.js';
import { warnMissingSeam } from '../support/log.js';
import type { AnyFunction } from '../support/patches.js';
import { WorkSet } from '../engine/ledger.js';
import type { Host, Integration } from '../contract/integration.js';

interface Explorer {
  lookupSchedulers: unknown;
  /** Private: builds the function that a timer calls for a decorated method. */
  wrapFunctionInTryCatchBlocks(method: AnyFunction, instance: object): AnyFunction;
}

interface CronJob {
  /** Private: what a tick calls. */
  _callbacks?: AnyFunction[];
  stop(): unknown;
}

interface Registry {
  addCronJob(name: string, job: CronJob): void;
  getCronJobs(): Map<string, CronJob>;
  getIntervals(): string[];
  getInterval(name: string): NodeJS.Timeout;
  getTimeouts(): string[];
  getTimeout(name: string): NodeJS.Timeout;
}

/** `@nestjs/schedule`: no tick starts after the signal, and a running one is awaited. */
export function schedule(host: Host): Integration {
  const running = new WorkSet();
  const gated = new WeakSet<AnyFunction>();
  let registries: Registry[] = [];

  function gate(name: string, tick: AnyFunction): AnyFunction {
    if (gated.has(tick)) return tick;
    function gatedTick(this: unknown, ...args: unknown[]): unknown {
      return host.isStopping
        ? undefined
        : running.during({ name }, tick.apply(this, args) as unknown);
    }
    gated.add(gatedTick);
    return gatedTick;
  }

  return {
    discover(providers) {
      registries = providers.instances<Registry>('SchedulerRegistry', 'addCronJob');
      if (registries.length === 0) return;

      for (const explorer of providers.instances<Explorer>(
        'ScheduleExplorer',
        'lookupSchedulers',
      )) {
        host.patches.wrap(
          explorer,
          'wrapFunctionInTryCatchBlocks',
          (build) => (method, instance) =>
            gate(`${instance.constructor.name}.${method.name}`, build(method, instance)),
        );
      }
      for (const registry of registries) {
        host.patches.wrap(registry, 'addCronJob', (addCronJob) => (name, job) => {
          if (job._callbacks) job._callbacks = job._callbacks.map((tick) => gate(name, tick));
          else warnMissingSeam('CronJob._callbacks');
          addCronJob(name, job);
        });
      }
      host.add({
        name: 'schedule ticks',
        priority: Phase.Jobs,
        turn: Turn.BuiltIn,
        pending: () => running.names(),
        run: () => running.idle(),
      });
    },

    // The entries stay in the registry, where the app's own hooks may expect them.
    stop() {
      for (const registry of registries) {
        registry.getCronJobs().forEach((job) => void job.stop());
        registry.getIntervals().forEach((name) => clearInterval(registry.getInterval(name)));
        registry.getTimeouts().forEach((name) => clearTimeout(registry.getTimeout(name)));
      }
    },
  };
}
