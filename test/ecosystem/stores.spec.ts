import { bullmqQueue, inPostgres, inRedis, store } from '../conformance/drivers';
import { describeResource, type ResourceSubject } from '../conformance/resource';
import { rowsInMariaDb, rowsInMongoDb } from './databases';

const inServer = (url: string, rowsIn: typeof rowsInMariaDb): Pick<ResourceSubject, 'setUp'> => ({
  setUp: async ({ through, prefix }) => ({
    stored: await rowsIn(prefix),
    config: { url: await through(`${url}/${prefix}`) },
  }),
});
const inMariaDb = inServer(process.env.MYSQL_URL, rowsInMariaDb);
const inMongoDb = inServer(process.env.MONGO_URL, rowsInMongoDb);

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
