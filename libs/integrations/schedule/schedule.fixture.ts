import { Injectable } from '@nestjs/common';
import { Cron, Interval, ScheduleModule, SchedulerRegistry, Timeout } from '@nestjs/schedule';
import { ShutdownService } from 'nestjs-drain';
import { boot, gate, optionsOf, say } from '../../../test/fixtures/harness.js';

const config = optionsOf('outwaits', 'renamed', 'slow', 'timeoutMs');

const tick = (kind: string) => (kind === config.slow ? gate(kind) : say(`tick ${kind}`));

/** cron 3 silently drops a start during which the second turns. A job that runs ignores a second start. */
const started = <Job extends { start(): void }>(job: Job) => (job.start(), job);

@Injectable()
class Tasks {
  constructor(
    private readonly registry: SchedulerRegistry,
    shutdown: ShutdownService,
  ) {
    if (config.outwaits) shutdown.register({ name: 'outwait', priority: 0 }, () => this.outwait());
  }

  /** A cron job that the registry does not know fires twice, a second apart. Every other was due by then. */
  private async outwait() {
    const { CronJob } = this;
    await new Promise<void>((resolve) => {
      let ticks = 0;
      started(new CronJob('* * * * * *', () => ++ticks === 2 && resolve(), null, true));
    });
    say('every schedule was due');
  }

  private get CronJob() {
    return this.registry.getCronJob('cron').constructor as never as new (...args) => never;
  }

  onApplicationBootstrap() {
    this.registry.addInterval(
      'by hand',
      setInterval(() => tick('by hand'), 20),
    );
    started(this.registry.getCronJob('cron'));
    const { CronJob } = this;
    this.registry.addCronJob(
      'dynamic',
      started(new CronJob('* * * * * *', () => tick('dynamic'), null, true)),
    );
  }

  @Cron('* * * * * *', { name: 'cron' })
  cron() {
    return tick('cron');
  }

  @Interval(20)
  interval() {
    return tick('interval');
  }

  @Timeout(config.timeoutMs ?? 0)
  timeout() {
    return tick('timeout');
  }

  onModuleDestroy() {
    this.registry.deleteInterval('by hand');
    say('destroy');
  }
}

/** Imitates a later version, in which a private method has another name. */
function renamePrivateMethod(name: string) {
  const { providers } = ScheduleModule.forRoot();
  const { prototype } = providers.find(
    (one) => 'prototype' in one && 'explore' in one.prototype,
  ) as never;
  const { explore, [name]: method } = prototype as Record<string, () => void>;
  delete prototype[name];
  Object.assign(prototype, {
    explore() {
      explore.call(Object.assign(Object.create(this), { [name]: method }));
    },
  });
}

if (config.renamed) renamePrivateMethod(config.renamed);
void boot({ imports: [ScheduleModule.forRoot()], providers: [Tasks] });
