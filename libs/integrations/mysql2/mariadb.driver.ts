import { defer } from '../../../test/support/cleanup';
import { installed } from '../../../test/support/installed';

/** Makes a database with an empty table `rows`. Resolves to a function that lists their values. */
export async function rowsInMariaDb(database: string) {
  const admin = await installed('mysql2/promise').createConnection({
    uri: process.env.MYSQL_URL,
    multipleStatements: true,
  });
  defer(() => admin.end());
  await admin.query(
    `CREATE DATABASE ${database}; USE ${database}; CREATE TABLE \`rows\` (value text)`,
  );
  return async () => (await admin.query('SELECT value FROM `rows`'))[0].map(({ value }) => value);
}

/** Each row is in a database that has the name of the test's prefix. */
export const inMariaDb = {
  setUp: async ({ through, prefix }) => ({
    stored: await rowsInMariaDb(prefix),
    config: { url: await through(`${process.env.MYSQL_URL}/${prefix}`) },
  }),
};
