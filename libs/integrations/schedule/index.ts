import type { SchedulerRegistry } from '@nestjs/schedule';
import type { Context, Integration } from '../../kit/src/contract/built-in.js';
import { warnMissing } from '../../kit/src/log.js';
import type { AnyFunction } from '../../kit/src/patches.js';

interface Explorer {
  readonly explore: unknown;
  /** Private: builds the function that a timer calls for a decorated method. */
  wrapFunctionInTryCatchBlocks(method: AnyFunction, instance: object): AnyFunction;
}

interface CronJob {
  /** Private: what a tick calls. */
  _callbacks?: AnyFunction[];
  stop(): unknown;
}

interface Registry extends Pick<SchedulerRegistry, 'getIntervals' | 'getTimeouts'> {
  addCronJob(name: string, job: CronJob): void;
  getCronJobs(): Map<string, CronJob>;
  getInterval(name: string): NodeJS.Timeout;
  getTimeout(name: string): NodeJS.Timeout;
}

function drainTicks(context: Context, registries: Registry[]): void {
  const work = context.source({
    name: 'schedule ticks',
    // The entries stay in the registry, where the app's own hooks may expect them.
    stop() {
      for (const registry of registries) {
        registry.getCronJobs().forEach((job) => void job.stop());
        registry.getIntervals().forEach((name) => clearInterval(registry.getInterval(name)));
        registry.getTimeouts().forEach((name) => clearTimeout(registry.getTimeout(name)));
      }
    },
  });
  const track = (name: string, tick: AnyFunction): AnyFunction =>
    function (this: unknown, ...args: unknown[]): unknown {
      return context.isStopping
        ? undefined
        : work.run({ name }, (): unknown => tick.apply(this, args));
    };

  const decorated = new WeakSet<AnyFunction>();
  let hasExplorer = false;
  context.each<Explorer>({ has: ['wrapFunctionInTryCatchBlocks', 'explore'] }, (explorer) => {
    hasExplorer = true;
    // Inside Nest's own wrapper, which would hide that a tick failed.
    context.wrap(explorer, 'wrapFunctionInTryCatchBlocks', (build) => (method, instance) => {
      const tick = build(track(`${instance.constructor.name}.${method.name}`, method), instance);
      decorated.add(tick);
      return tick;
    });
  });
  if (!hasExplorer) warnMissing("@nestjs/schedule's ScheduleExplorer.wrapFunctionInTryCatchBlocks");

  for (const registry of registries) {
    context.wrap(registry, 'addCronJob', (addCronJob) => (name, job) => {
      if (!job._callbacks) warnMissing('CronJob._callbacks');
      else
        job._callbacks = job._callbacks.map((tick) =>
          decorated.has(tick) ? tick : track(name, tick),
        );
      addCronJob(name, job);
    });
  }
}

/** `@nestjs/schedule`: no tick starts after the signal, and a running one is awaited. */
export const schedule: Integration = {
  name: 'schedule',
  setup(context) {
    const registries: Registry[] = [];
    context.each<Registry>(
      { has: ['addCronJob', 'getCronJobs', 'getIntervals', 'getTimeouts'] },
      (one) => registries.push(one),
    );
    if (registries.length > 0) drainTicks(context, registries);
  },
};
