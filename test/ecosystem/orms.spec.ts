import { inPostgres, store } from '../conformance/drivers';
import { describeResource } from '../conformance/resource';
import { start } from '../conformance/roles';
import { drains, expectClean, expectOrder } from '../support/apps';

const prisma = store('prisma', inPostgres, ['$disconnect']);
// Prisma 5 leaves the pool of its adapter to the app.
describeResource('prisma 5', { ...prisma, goodbye: undefined });
for (const name of ['prisma 6', 'prisma 7']) describeResource(name, prisma);
describeResource('mikro-orm', store('mikro-orm', inPostgres, ['close', true]));
describeResource('sequelize', store('sequelize', inPostgres, ['close']));
for (const name of ['knex', 'kysely']) describeResource(name, store(name, inPostgres, ['destroy']));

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
