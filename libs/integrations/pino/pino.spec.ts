import { describeLogger } from '../../../test/conformance/logger';

describeLogger('pino');
