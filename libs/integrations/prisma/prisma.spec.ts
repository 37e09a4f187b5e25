import { inPostgres, store } from '../../../test/conformance/drivers';
import { describeResource } from '../../../test/conformance/resource';
import { start } from '../../../test/conformance/roles';
import { drains, expectClean, expectOrder, hasVersion } from '../../../test/support/apps';

const isOld = !hasVersion('prisma', '6');
const prisma = store('prisma', inPostgres, ['$disconnect'], { unrefs: true });

// Prisma 5 leaves the pool of its adapter to the app.
describeResource('prisma', isOld ? { ...prisma, goodbye: undefined } : prisma);

it('@DrainPriority on a client, which is a proxy, keeps its place', async () => {
  const exit = await (await start('prisma', prisma, { decorated: true })).app.stop();
  expectClean(exit);
  expectOrder(exit, ['wrote shutdown', 'wrote late', 'disconnecting']);
  expect(drains(exit)).toContainEqual(
    expect.objectContaining({ name: 'PrismaService.onModuleDestroy', priority: 650 }),
  );
});
