import { SQSClient } from '@aws-sdk/client-sqs';
import { optionsOf } from '../../../test/fixtures/harness.js';

const config = optionsOf('endpoint');

/** For a consumer of the one queue of server.driver.ts. */
export function sqsOptions() {
  process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED = 'true';
  const { endpoint } = config;
  const credentials = { accessKeyId: 'dummy', secretAccessKey: 'dummy' };
  const sqs = new SQSClient({
    endpoint,
    region: 'eu-west-1',
    defaultsMode: 'standard',
    credentials,
  });
  return { sqs, queueUrl: `${endpoint}/000000000000/work`, batchSize: 10 };
}
