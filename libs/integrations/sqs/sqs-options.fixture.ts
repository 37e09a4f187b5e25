import { SQSClient } from '@aws-sdk/client-sqs';
import { optionsOf, REDIS_PREFIX } from '../../../test/fixtures/harness.js';

const config = optionsOf('endpoint');

/** For a consumer of the test's queue on moto. */
export function sqsOptions() {
  process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED = 'true';
  const { endpoint = process.env.SQS_URL } = config;
  const credentials = { accessKeyId: 'dummy', secretAccessKey: 'dummy' };
  const sqs = new SQSClient({
    endpoint,
    region: 'eu-west-1',
    defaultsMode: 'standard',
    credentials,
  });
  return { sqs, queueUrl: `${endpoint}/123456789012/${REDIS_PREFIX}`, batchSize: 10 };
}
