import withCallbacks from 'mysql2';
import withPromises from 'mysql2/promise';
import { optionsOf } from '../../../test/fixtures/harness.js';
import { resource } from '../../../test/fixtures/roles.js';
import { inField, provided } from '../../../test/fixtures/stores.js';

const config = optionsOf('subject', 'url');

const options = { uri: config.url, connectionLimit: 2 };
const statement = 'INSERT INTO `rows` VALUES (?)';

const subjects = {
  mysql2: () => ({
    ...provided(() => withPromises.createPool(options)),
    write: (pool, id) => pool.query(statement, [id]),
    close: (pool) => pool.end(),
  }),

  'mysql2 with callbacks': () => ({
    ...inField(() => withCallbacks.createPool(options)),
    write: (pool, id) => pool.promise().query(statement, [id]),
    close: (pool) => new Promise((resolve) => pool.end(resolve)),
  }),
};

void resource(subjects[config.subject]());
