import { MongoClient } from 'mongodb';
import { optionsOf } from '../../../test/fixtures/harness.js';
import { hasWork, runWork } from '../../../test/fixtures/mongodb-work.js';
import { resource } from '../../../test/fixtures/roles.js';
import { inField } from '../../../test/fixtures/stores.js';

const config = optionsOf('url');
const connect = () => new MongoClient(config.url, { maxPoolSize: 2 }).connect();

if (hasWork) void connect().then((client) => runWork(client, client));
else
  void resource({
    ...inField(connect),
    write: (client, value) => client.db().collection('rows').insertOne({ value }),
    close: (client) => client.close(),
  });
