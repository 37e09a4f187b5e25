import { EntitySchema, MikroORM } from '@mikro-orm/core';
import { MikroOrmModule } from '@mikro-orm/nestjs';
import { PostgreSqlDriver } from '@mikro-orm/postgresql';
import { DATABASE_URL, optionsOf } from '../../../test/fixtures/harness.js';
import { resource } from '../../../test/fixtures/roles.js';
import { get, inField, writeBoth, runTransaction } from '../../../test/fixtures/stores.js';

const config = optionsOf('subject', 'unclosed');

const Row = new EntitySchema({
  name: 'Row',
  tableName: 'rows',
  properties: { value: { type: 'string', primary: true } },
});
const options = {
  driver: PostgreSqlDriver,
  clientUrl: DATABASE_URL,
  entities: [Row],
  pool: { min: 0, max: 2 },
};

const inTransaction = (run: (em) => unknown) =>
  runTransaction(async () => {
    const orm = await MikroORM.init(options);
    return { orm, run: () => run(orm.em.fork()), onModuleDestroy: () => orm.close() };
  });

const subjects = {
  'mikro-orm': () =>
    resource({
      ...(config.unclosed
        ? inField(() => MikroORM.init(options))
        : { imports: [MikroOrmModule.forRoot(options)], find: get(MikroORM) }),
      write: (orm, value) => orm.em.fork().insert(Row, { value }),
    }),

  'begin()': () =>
    inTransaction(async (em) => {
      await em.begin();
      await writeBoth((statement) => em.execute(statement));
      await em.commit();
    }),

  /** The module does not see this one. Version 6 has Knex inside, and version 7 has Kysely. */
  'its query builder': () =>
    inTransaction(async (em) => {
      if (em.getKnex)
        return em.getKnex().transaction((knex) => writeBoth((text) => knex.raw(text)));
      const { sql } = await import('kysely');
      const write = (transaction) => writeBoth((text) => sql.raw(text).execute(transaction));
      await em.getConnection().connect();
      return em.getKysely().transaction().execute(write);
    }),
};

void subjects[config.subject]();
