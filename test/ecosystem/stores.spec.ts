import { bullmqQueue, inPostgres, inRedis } from '../conformance/drivers';
import { describeResource, start, type ResourceSubject } from '../conformance/roles';
import { drains, expectClean, expectOrder } from '../support/apps';
import { defer } from '../support/cleanup';
import { installed } from './installed';

const store = (
  builtIn: string,
  server: Pick<ResourceSubject, 'setUp' | 'goodbye'>,
  inPlan = `${builtIn} `,
) => ({
  builtIn,
  inPlan,
  isTheApps: true,
  ...server,
});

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

// Prisma 5 leaves the pool of its adapter to the app.
describeResource('prisma 5', store('prisma', { setUp: inPostgres.setUp }));
for (const name of ['prisma 6', 'prisma 7']) describeResource(name, store('prisma', inPostgres));
for (const name of ['mikro-orm', 'sequelize', 'knex', 'kysely', 'pg'])
  describeResource(name, store(name, inPostgres));
describeResource('drizzle', store('drizzle', inPostgres, 'pg '));
for (const name of ['mysql2', 'mysql2 with callbacks'])
  describeResource(name, store('mysql2', inMariaDb));
describeResource('mongoose', store('mongoose', inMongoDb));
for (const name of ['ioredis', 'node-redis']) describeResource(name, store(name, inRedis));
describeResource('keyv', store('keyv', { setUp: inRedis.setUp }));
describeResource('Bull queue', { builtIn: 'bull', inPlan: 'Bull queue rows', ...inRedis });

describeResource('BullMQ queue in a field', bullmqQueue);

it.each(['prisma 6', 'prisma 7'])(
  '@DrainPriority on a client of %s, which is a proxy, keeps its place',
  async (name) => {
    const exit = await (
      await start(name, store('prisma', inPostgres), { decorated: true })
    ).app.stop();
    expectClean(exit);
    expectOrder(exit, ['wrote shutdown', 'wrote late', 'disconnecting']);
    expect(drains(exit)).toContainEqual(
      expect.objectContaining({ name: 'PrismaService.onModuleDestroy', priority: 650 }),
    );
  },
);
