// Stands in for SQS, of which no server can be installed. It has one queue, and the calls of a consumer.
import { createHash } from 'node:crypto';
import { EventEmitter, once } from 'node:events';
import { createServer, type ServerResponse } from 'node:http';
import { json } from 'node:stream/consumers';
import { PAYLOAD } from '../../../test/conformance/roles';
import { defer } from '../../../test/support/cleanup';

/** A message stays hidden until a call says otherwise, so no spec depends on a timeout. */
export async function sqsServer() {
  const states = new Map<string, 'visible' | 'hidden' | 'deleted'>();
  const polls = new Map<ServerResponse, number>();
  const changes = new EventEmitter();
  const MD5OfBody = createHash('md5').update(PAYLOAD).digest('hex');

  function deliver() {
    for (const [response, most] of polls) {
      const ids = [...states.keys()].filter((id) => states.get(id) === 'visible').slice(0, most);
      if (ids.length === 0) return;
      ids.forEach((id) => states.set(id, 'hidden'));
      polls.delete(response);
      const Messages = ids.map((id) => ({
        MessageId: id,
        ReceiptHandle: id,
        Body: PAYLOAD,
        MD5OfBody,
      }));
      response.end(JSON.stringify({ Messages }));
    }
  }

  const server = createServer(async (request, response) => {
    const action = String(request.headers['x-amz-target']);
    const input = Object(await json(request).catch(() => ({ Entries: [] })));
    if (action.endsWith('ReceiveMessage')) {
      polls.set(
        response.on('close', () => polls.delete(response)),
        input.MaxNumberOfMessages,
      );
    } else {
      const entries = input.Entries ?? [input];
      for (const { ReceiptHandle, VisibilityTimeout } of entries)
        states.set(
          ReceiptHandle,
          action.includes('Delete') ? 'deleted' : VisibilityTimeout ? 'hidden' : 'visible',
        );
      response.end(JSON.stringify({ Successful: entries.map(({ Id }) => ({ Id })), Failed: [] }));
    }
    deliver();
    changes.emit('call');
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  defer(() => server.close().closeAllConnections());

  return {
    url: `http://127.0.0.1:${(server.address() as { port: number }).port}`,
    states,
    add(...ids: string[]) {
      ids.forEach((id) => states.set(id, 'visible'));
      deliver();
    },
    async untilPolled() {
      while (polls.size === 0) await once(changes, 'call');
    },
  };
}
