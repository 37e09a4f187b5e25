// What a client of MongoDB must do, by its own driver or through Mongoose.
import os from 'node:os';
import { expectClean, fixture } from '../support/apps';
import { defer } from '../support/cleanup';
import { installed } from '../support/installed';
import { keyspace } from '../support/stores';
import { store } from './drivers';
import { describeResource } from './resource';

/** With a replica set, a driver would find its way round the relay. */
const urlOf = (database: string) => `${process.env.MONGO_URL}/${database}?directConnection=true`;

/** Resolves to a function that lists the values in the collection `rows`. */
export async function rowsInMongoDb(database: string) {
  // The newer drivers load `os` with import(), which fails inside Jest.
  const { OPTIONS } = installed('mongodb/lib/connection_string');
  const options = 'runtimeAdapters' in OPTIONS ? { runtimeAdapters: { os } } : {};
  const client = await new (installed('mongodb').MongoClient)(urlOf(database), options).connect();
  defer(() => client.close());
  const admin = client.db('admin');
  // Only the first test of a run gets to initiate the replica set.
  await admin.command({ replSetInitiate: {} }).catch(() => undefined);
  while (!(await admin.command({ hello: 1 })).isWritablePrimary);
  const rows = await client.db().createCollection('rows');
  return Object.assign(() => rows.distinct('value'), {
    add: (value: string) => rows.insertOne({ value }),
  });
}

const inMongoDb = {
  setUp: async ({ through, prefix }) => ({
    stored: await rowsInMongoDb(prefix),
    config: { url: await through(urlOf(prefix)) },
  }),
};

export function describeMongoClient(name: string) {
  describeResource(name, store(name, inMongoDb, ['close', true]));

  async function start(subject: string, lingerMs: number) {
    const { prefix } = keyspace();
    const rows = await rowsInMongoDb(prefix);
    const options = { graceMs: 600_000, lingerMs };
    return { rows, app: await fixture(name, { subject, url: urlOf(prefix), options }) };
  }

  it('an idle change stream holds no deploy, and is not named', async () => {
    const { app, rows } = await start('change stream', 300_000);
    await app.saw('watching');
    await rows.add('news');
    await app.saw('changed');
    const exit = await app.stop();
    expectClean(exit);
    expect(exit.report).not.toHaveProperty('unfinished');
  });

  it('a transaction that is between two writes commits', async () => {
    const { app, rows } = await start('transaction', 0);
    await app.saw('at second');
    app.signal();
    await app.waitForOutput(/waiting for .*an open transaction/);
    app.open('second');
    expectClean(await app.waitForExit());
    expect(await rows()).toEqual(['first', 'second']);
  });
}
