// The app side of test/twin/ecosystem-traits.ts. Each library is set up and closed as its own guide has it.
import { once } from 'node:events';
import { createRequire } from 'node:module';
import { DATABASE_URL, REDIS, REDIS_PREFIX, say } from '../fixtures/harness.js';
import { provide, route, runWith, work, writer } from '../fixtures/twin/parts.js';
import { TRAITS } from '../fixtures/twin/traits.js';
import { sqsOptions } from '../../libs/integrations/sqs/sqs-options.fixture.js';

const load = createRequire(__filename);

/** A route begins a transaction that nothing awaits, and a hook closes the store patiently. */
const transaction = (name: string, store: object, run: () => unknown, close: () => unknown) => ({
  ...route(name, () => void run()),
  ...provide({ store, onModuleDestroy: close }),
});

void runWith({
  ...TRAITS,

  'SQS message'() {
    class Orders {
      consumer;

      onModuleInit() {
        const handleMessage = (message) => work('SQS message').then(() => message);
        this.consumer = load('sqs-consumer').Consumer.create({ ...sqsOptions(), handleMessage });
        this.consumer.start();
      }

      async onModuleDestroy() {
        const stopped = once(this.consumer, 'stopped');
        this.consumer.stop();
        await stopped;
      }
    }
    return { providers: [Orders] };
  },

  'Temporal activity'() {
    const { NativeConnection, Worker } = load('@temporalio/worker');
    class Activities {
      connection;
      worker;
      running;

      async onModuleInit() {
        const address = new URL(process.env.TEMPORAL_URL).host;
        this.connection = await NativeConnection.connect({ address });
        this.worker = await Worker.create({
          connection: this.connection,
          taskQueue: REDIS_PREFIX,
          activities: { work: () => work('activity') },
        });
        this.running = this.worker.run();
      }

      async onApplicationShutdown() {
        // The library's own signal listener may have been first.
        if (this.worker.getState() === 'RUNNING') this.worker.shutdown();
        await this.running;
        await this.connection.close();
      }
    }
    return { providers: [Activities] };
  },

  'graphile-worker job'() {
    class Jobs {
      runner;

      async onModuleInit() {
        this.runner = await load('graphile-worker').run({
          connectionString: DATABASE_URL,
          noHandleSignals: true,
          taskList: { work: () => work('graphile job').then(() => undefined) },
        });
      }

      onApplicationShutdown() {
        return this.runner.stop();
      }
    }
    return { providers: [Jobs] };
  },

  'Bull job'() {
    const processors = [() => work('Bull job')];
    const queue = { name: 'work', redis: REDIS, prefix: REDIS_PREFIX, processors };
    return { imports: [load('@nestjs/bull').BullModule.registerQueue(queue)] };
  },

  'Knex transaction'() {
    const knex = load('knex')({ client: 'pg', connection: DATABASE_URL });
    const write = async (trx) => trx('knex').insert({ value: await work('knex') });
    return transaction(
      'knex',
      knex,
      () => knex.transaction(write),
      () => knex.destroy(),
    );
  },

  'postgres.js transaction'() {
    const sql = load('postgres')(DATABASE_URL);
    const write = async (trx) => trx`INSERT INTO postgres VALUES (${await work('postgres')})`;
    return transaction(
      'postgres',
      sql,
      () => sql.begin(write),
      () => sql.end(),
    );
  },

  'hooks that write to MariaDB'() {
    const pool = load('mysql2/promise').createPool(`${process.env.MYSQL_URL}/${REDIS_PREFIX}`);
    return writer(
      pool,
      (id) => pool.query('INSERT INTO `rows` VALUES (?)', [id]),
      () => pool.end(),
    );
  },

  'hooks that write to MongoDB'() {
    const connection = load('mongoose').createConnection(
      `${process.env.MONGO_URL}/${REDIS_PREFIX}?directConnection=true`,
    );
    return writer(
      connection,
      (value) => connection.collection('rows').insertOne({ value }),
      () => connection.close(),
    );
  },

  'metrics that a hook flushes'() {
    const { metrics, NodeSDK } = load('@opentelemetry/sdk-node');
    const exporter = {
      export({ scopeMetrics }, done) {
        if (scopeMetrics.length > 0) say('exported metric');
        done({ code: 0 });
      },
      forceFlush: async () => undefined,
      shutdown: async () => undefined,
    };
    const sdk = new NodeSDK({
      autoDetectResources: false,
      spanProcessors: [],
      logRecordProcessors: [],
      metricReaders: [new metrics.PeriodicExportingMetricReader({ exporter })],
    });
    sdk.start();
    const meter = load('@opentelemetry/api').metrics.getMeter('app');
    return provide({
      onModuleDestroy: () => meter.createCounter('closed').add(1),
      onApplicationShutdown: () => sdk.shutdown(),
    });
  },
});
