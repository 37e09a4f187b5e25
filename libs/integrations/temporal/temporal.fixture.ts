// Each worker is set up as its library's own guide has it.
import { setImmediate as nextTurn } from 'node:timers/promises';
import { Injectable } from '@nestjs/common';
import { optionsOf, REDIS_PREFIX, say } from '../../../test/fixtures/harness.js';
import { source } from '../../../test/fixtures/roles.js';

const config = optionsOf('address', 'idle', 'subject', 'tellsWhenIdle');

const subjects = {
  async 'Temporal worker'(work) {
    const { NativeConnection, Worker } = await import('@temporalio/worker');
    class Activities {
      connection;
      worker;
      running;

      async onModuleInit() {
        const connection = (this.connection = await NativeConnection.connect({
          address: config.address,
        }));
        this.worker = await Worker.create({
          connection,
          taskQueue: REDIS_PREFIX,
          activities: {
            work: (id) => work(id).finally(() => config.tellsWhenIdle && void this.tellWhenIdle()),
          },
        });
        this.running = this.worker.run();
      }

      async tellWhenIdle() {
        do await nextTurn();
        while (this.worker.getStatus().numInFlightActivities > 0);
        say('no task is counted');
      }

      async onApplicationShutdown() {
        this.worker.shutdown();
        // With its server gone, the worker's own end may never come.
        if (!config.idle) await this.running.then(() => this.connection.close());
      }
    }
    return { providers: [Activities] };
  },

  async 'nestjs-temporal'(work) {
    const { Activities, Activity, TemporalModule } = await import('nestjs-temporal');
    @Injectable()
    @Activities()
    class Payments {
      @Activity()
      work(id: string) {
        return work(id);
      }
    }
    const options = {
      connectionOptions: { address: config.address },
      workerOptions: { taskQueue: REDIS_PREFIX },
    };
    return { imports: [TemporalModule.registerWorker(options)], providers: [Payments] };
  },

  async 'nestjs-temporal-core'(work) {
    const { Activity, ActivityMethod, TemporalModule } = await import('nestjs-temporal-core');
    @Injectable()
    @Activity()
    class Payments {
      @ActivityMethod('work')
      work(id: string) {
        return work(id);
      }
    }
    const temporal = TemporalModule.register({
      connection: { address: config.address },
      taskQueue: REDIS_PREFIX,
      worker: { activityClasses: [Payments], autoStart: true },
      // Its hook leaves a timer of this length behind.
      shutdownTimeout: 500,
    });
    return { imports: [temporal], providers: [Payments] };
  },
};

void source(subjects[config.subject]);
