import { bullmqQueue, inPostgres, inRedis } from '../conformance/drivers';
import { describeResource, type ResourceSubject } from '../conformance/resource';
import { start } from '../conformance/roles';
import { drains, expectClean, expectOrder } from '../support/apps';
import { defer } from '../support/cleanup';
import { installed } from './installed';

const store = (
  builtIn: string,
  server: Pick<ResourceSubject, 'setUp' | 'goodbye'>,
  ownCall: ResourceSubject['ownCall'],
  inPlan = `${builtIn} `,
) => ({ builtIn, inPlan, ownCall, ...server });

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

const prisma = store('prisma', inPostgres, ['$disconnect']);
// Prisma 5 leaves the pool of its adapter to the app.
describeResource('prisma 5', { ...prisma, goodbye: undefined });
for (const name of ['prisma 6', 'prisma 7']) describeResource(name, prisma);
describeResource('mikro-orm', store('mikro-orm', inPostgres, ['close', true]));
describeResource('sequelize', store('sequelize', inPostgres, ['close']));
for (const name of ['knex', 'kysely']) describeResource(name, store(name, inPostgres, ['destroy']));
for (const name of ['pg', 'pg client']) describeResource(name, store('pg', inPostgres, ['end']));
describeResource('postgres.js', store('postgres', inPostgres, ['end', { timeout: 5 }]));
describeResource('drizzle', store('drizzle', inPostgres, ['end'], 'pg '));
describeResource('drizzle on postgres.js', store('drizzle', inPostgres, ['end'], 'postgres '));
for (const name of ['mysql2', 'mysql2 with callbacks'])
  describeResource(name, store('mysql2', inMariaDb, ['end']));
describeResource('mongoose', store('mongoose', inMongoDb, ['close', true]));
describeResource('ioredis', store('ioredis', inRedis, ['disconnect', false]));
describeResource('node-redis', store('node-redis', inRedis, ['destroy']));
describeResource('keyv', store('keyv', { setUp: inRedis.setUp }, ['disconnect']));
describeResource('Bull queue', { builtIn: 'bull', inPlan: 'Bull queue rows', ...inRedis });

describeResource('BullMQ queue in a field', bullmqQueue);

it.each(['prisma 6', 'prisma 7'])(
  '@DrainPriority on a client of %s, which is a proxy, keeps its place',
  async (name) => {
    const exit = await (await start(name, prisma, { decorated: true })).app.stop();
    expectClean(exit);
    expectOrder(exit, ['wrote shutdown', 'wrote late', 'disconnecting']);
    expect(drains(exit)).toContainEqual(
      expect.objectContaining({ name: 'PrismaService.onModuleDestroy', priority: 650 }),
    );
  },
);
