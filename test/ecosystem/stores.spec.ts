import { bullmqQueue, inPostgres, inRedis, store } from '../conformance/drivers';
import { describeResource, type ResourceSubject } from '../conformance/resource';
import { defer } from '../support/cleanup';
import { installed } from './installed';

const inMariaDb: Pick<ResourceSubject, 'setUp'> = {
  async setUp({ through, prefix }) {
    const admin = await installed('mysql2/promise').createConnection({
      uri: process.env.MYSQL_URL,
      multipleStatements: true,
    });
    defer(() => admin.end());
    await admin.query(
      `CREATE DATABASE ${prefix}; USE ${prefix}; CREATE TABLE \`rows\` (value text)`,
    );
    return {
      config: { url: await through(`${process.env.MYSQL_URL}/${prefix}`) },
      stored: async () =>
        (await admin.query('SELECT value FROM `rows`'))[0].map(({ value }) => value),
    };
  },
};

const inMongoDb: Pick<ResourceSubject, 'setUp'> = {
  async setUp({ through, prefix }) {
    const url = `${process.env.MONGO_URL}/${prefix}`;
    const admin = await installed('mongoose').createConnection(url).asPromise();
    defer(() => admin.close());
    return {
      config: { url: await through(url) },
      stored: () => admin.collection('rows').distinct('value'),
    };
  },
};

for (const name of ['pg', 'pg client']) describeResource(name, store('pg', inPostgres, ['end']));
describeResource('postgres.js', store('postgres', inPostgres, ['end', { timeout: 5 }]));
describeResource('drizzle', store('drizzle', inPostgres, ['end'], 'pg '));
describeResource('drizzle on postgres.js', store('drizzle', inPostgres, ['end'], 'postgres '));
for (const name of ['mysql2', 'mysql2 with callbacks'])
  describeResource(name, store('mysql2', inMariaDb, ['end']));
describeResource('mongoose', store('mongoose', inMongoDb, ['close', true]));
describeResource('ioredis', store('ioredis', inRedis, ['disconnect', false]));
describeResource('node-redis', store('node-redis', { setUp: inRedis.setUp }, ['destroy']));
describeResource('keyv', store('keyv', { setUp: inRedis.setUp }, ['disconnect']));
describeResource('Bull queue', { builtIn: 'bull', inPlan: 'Bull queue rows', ...inRedis });

describeResource('BullMQ queue in a field', bullmqQueue);
