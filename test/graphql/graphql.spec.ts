import { once } from 'node:events';
import { WebSocket } from 'ws';
import { answered, unlessFirst } from '../conformance/drivers';
import { describeSource, PAYLOAD, start } from '../conformance/roles';
import { expectClean, expectOrder } from '../support/apps';
import { defer } from '../support/cleanup';
import { open } from '../support/http';

const mutation = (id: string) => `mutation { work(id: "${id}", card: "${PAYLOAD}") }`;

/** Runs one operation over graphql-ws. */
function operate(url: string, query: string) {
  const socket = new WebSocket(`${url.replace('http', 'ws')}/graphql`, 'graphql-transport-ws');
  defer(() => socket.terminate());
  const send = (message: object) => socket.send(JSON.stringify(message));
  const closed = new Promise<number>((resolve) =>
    socket.on('error', () => undefined).on('close', resolve),
  );
  const result = new Promise((resolve) => {
    socket.on('open', () => send({ type: 'connection_init' }));
    socket.on('message', (text) => {
      const { type, payload } = JSON.parse(String(text));
      if (type === 'connection_ack') send({ id: '1', type: 'subscribe', payload: { query } });
      if (type === 'next') resolve(Object.values(payload.data ?? {})[0]);
    });
  });
  return { result: Promise.race([result, closed]), closed };
}

for (const [name, adapter] of [
  ['Apollo', 'express'],
  ['Mercurius', 'fastify'],
]) {
  const subject = {
    builtIn: 'graphql',
    fixture: 'graphql',
    inPlan: 'GraphQL resolvers',
    named: /^Orders.work$/,
    late: 'refused' as const,
    setUp: async () => ({
      config: { adapter },
      send: (app, id) => unlessFirst(id, answered(operate(app.url, mutation(id)).result)),
    }),
  };
  describeSource(name, subject);

  it(`${name} finishes a mutation whose HTTP client hung up, and then closes subscribers with 1001`, async () => {
    const { app } = await start(name, subject, {});
    const subscriber = operate(app.url, 'subscription { news }');
    expect(await subscriber.result).toBe('first');
    const { request } = open(`${app.url}/graphql`, {
      method: 'POST',
      headers: { 'content-type': 'application/json' },
    });
    request.end(JSON.stringify({ query: mutation('first') }));
    await app.saw('at first');
    await once(request.destroy(), 'close').catch(() => undefined);
    app.signal();
    await app.saw('after Intake');
    app.open('first');
    const exit = await app.waitForExit();
    expectClean(exit);
    expectOrder(exit, ['past first', 'destroy']);
    expect(await subscriber.closed).toBe(1001);
  });
}
