import { store } from '../../../test/conformance/drivers';
import { describeResource } from '../../../test/conformance/resource';
import { inMongoDb } from './mongodb.driver';

describeResource('mongoose', store('mongoose', inMongoDb, ['close', true]));
