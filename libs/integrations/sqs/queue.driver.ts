import { PAYLOAD } from '../../../test/conformance/roles';

async function ask(action: string, input: object) {
  const response = await fetch(process.env.SQS_URL, {
    method: 'POST',
    headers: {
      'content-type': 'application/x-amz-json-1.0',
      'x-amz-target': `AmazonSQS.${action}`,
      // moto reads the service and the region from this, and checks no signature.
      authorization: 'AWS4-HMAC-SHA256 Credential=dummy/20270101/eu-west-1/sqs/aws4_request',
    },
    body: JSON.stringify(input),
  });
  if (!response.ok) throw new Error(`${action}: ${await response.text()}`);
  return response.json();
}

/** A queue on moto. A message stays hidden for longer than any spec, so none depends on a timeout. */
export async function sqsQueue(name: string) {
  const { QueueUrl } = await ask('CreateQueue', {
    QueueName: name,
    Attributes: { VisibilityTimeout: '900' },
  });
  return {
    add: (...ids: string[]) =>
      ask('SendMessageBatch', {
        QueueUrl,
        Entries: ids.map((id) => ({ Id: id, MessageBody: JSON.stringify({ id, PAYLOAD }) })),
      }),

    /** What is left: the ids that another consumer would get now, and how many are hidden from it. */
    async left() {
      const { Attributes } = await ask('GetQueueAttributes', { QueueUrl, AttributeNames: ['All'] });
      const { Messages = [] } = await ask('ReceiveMessage', {
        QueueUrl,
        MaxNumberOfMessages: 10,
        VisibilityTimeout: 0,
      });
      return {
        visible: Messages.map(({ Body }) => JSON.parse(Body).id),
        hidden: Number(Attributes.ApproximateNumberOfMessagesNotVisible),
      };
    },
  };
}
