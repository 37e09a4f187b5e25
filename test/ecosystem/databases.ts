import { defer } from '../support/cleanup';
import { installed } from './installed';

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

/** The same for a collection. */
export async function rowsInMongoDb(database: string) {
  const url = `${process.env.MONGO_URL}/${database}`;
  const admin = await installed('mongoose').createConnection(url).asPromise();
  defer(() => admin.close());
  return () => admin.collection('rows').distinct('value');
}
