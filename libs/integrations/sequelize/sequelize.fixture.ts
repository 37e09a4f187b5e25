import { getConnectionToken, SequelizeModule } from '@nestjs/sequelize';
import { Sequelize } from 'sequelize';
import { DATABASE_URL, optionsOf } from '../../../test/fixtures/harness.js';
import { resource } from '../../../test/fixtures/roles.js';
import { get, inField, INSERT } from '../../../test/fixtures/stores.js';

const config = optionsOf('unclosed');

const options = { uri: DATABASE_URL, dialect: 'postgres', logging: false, pool: { max: 2 } };

void resource({
  ...(config.unclosed
    ? inField(() => new Sequelize(DATABASE_URL, options))
    : { imports: [SequelizeModule.forRoot(options)], find: get(getConnectionToken()) }),
  write: (database, id) => database.query(INSERT, { bind: [id] }),
});
