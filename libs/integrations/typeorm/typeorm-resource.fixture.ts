import { getDataSourceToken, TypeOrmModule } from '@nestjs/typeorm';
import { DataSource } from 'typeorm';
import { DATABASE_URL, optionsOf } from '../../../test/fixtures/harness.js';
import { resource, spied } from '../../../test/fixtures/roles.js';

const config = optionsOf('unclosed');

const options = { type: 'postgres', url: DATABASE_URL, poolSize: 2 } as const;
const useFactory = () => spied(new DataSource(options)).initialize();
void resource({
  ...(config.unclosed
    ? { providers: [{ provide: getDataSourceToken(), useFactory }] }
    : { imports: [TypeOrmModule.forRoot(options)] }),
  find: (app) => app.get(getDataSourceToken() as never, { strict: false }),
  write: (database, id) => database.query('INSERT INTO rows VALUES ($1)', [id]),
  close: (database) => database.destroy(),
});
