import { describeMongoClient } from '../../../test/conformance/mongodb';

describeMongoClient('mongodb');
