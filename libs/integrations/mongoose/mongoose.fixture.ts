import { getConnectionToken, MongooseModule } from '@nestjs/mongoose';
import mongoose from 'mongoose';
import { optionsOf } from '../../../test/fixtures/harness.js';
import { hasWork, runWork } from '../../../test/fixtures/mongodb-work.js';
import { resource } from '../../../test/fixtures/roles.js';
import { get, inField } from '../../../test/fixtures/stores.js';

const config = optionsOf('unclosed', 'url');

const connect = () => mongoose.createConnection(config.url, { maxPoolSize: 2 }).asPromise();

if (hasWork) void connect().then((connection) => runWork(connection, connection.getClient()));
else
  void resource({
    ...(config.unclosed
      ? inField(connect)
      : { imports: [MongooseModule.forRoot(config.url)], find: get(getConnectionToken()) }),
    write: (connection, value) => connection.collection('rows').insertOne({ value }),
  });
