import { store } from '../../../test/conformance/drivers';
import { describeResource } from '../../../test/conformance/resource';
import { inMariaDb } from './mariadb.driver';

for (const name of ['mysql2', 'mysql2 with callbacks'])
  describeResource(name, store('mysql2', inMariaDb, ['end']));
