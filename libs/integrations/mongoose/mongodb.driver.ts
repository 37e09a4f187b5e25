import { defer } from '../../../test/support/cleanup';
import { installed } from '../../../test/support/installed';

/** Resolves to a function that lists the values in the collection `rows`. */
export async function rowsInMongoDb(database: string) {
  const url = `${process.env.MONGO_URL}/${database}`;
  const admin = await installed('mongoose').createConnection(url).asPromise();
  defer(() => admin.close());
  return () => admin.collection('rows').distinct('value');
}

/** Each row is in a database that has the name of the test's prefix. */
export const inMongoDb = {
  setUp: async ({ through, prefix }) => ({
    stored: await rowsInMongoDb(prefix),
    config: { url: await through(`${process.env.MONGO_URL}/${prefix}`) },
  }),
};
