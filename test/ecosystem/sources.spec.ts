import { once } from 'node:events';
import { WebSocket } from 'ws';
import { answered, bullmqJobs, post, unlessFirst } from '../conformance/drivers';
import { describeSource, PAYLOAD, start } from '../conformance/roles';
import { expectClean, expectOrder } from '../support/apps';
import { defer } from '../support/cleanup';
import { open } from '../support/http';
import { bullQueue } from './bull-queue';

const fromARoute = { setUp: async () => ({ config: { adapter: 'express' }, send: post }) };

for (const name of ['@OnEvent', '@OnEvent, request-scoped']) {
  describeSource(name, {
    builtIn: 'event-emitter',
    inPlan: 'event listeners',
    named: /^Listener.work$/,
    ...fromARoute,
  });
}

for (const name of ['CQRS event', 'CQRS query', 'CQRS saga']) {
  describeSource(name, {
    builtIn: 'cqrs',
    inPlan: 'CQRS handlers',
    named: /^Worker.(handle|execute)$/,
    ...fromARoute,
  });
}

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

for (const name of ['Bull', 'Bull, inline']) {
  describeSource(name, {
    builtIn: 'bull',
    inPlan: 'Bull worker work',
    named: /^work job first$/,
    late: 'returned',
    returnsWork: true,
    hasServer: true,
    async setUp({ prefix, through }) {
      const queue = bullQueue(prefix);
      return {
        env: { REDIS_URL: await through(process.env.REDIS_URL) },
        async send(_app, id) {
          await queue.add({ PAYLOAD }, { jobId: id });
          return async () => {
            const job = await queue.getJob(id);
            if (await job.isCompleted()) return 'acknowledged';
            return job.attemptsMade === 0 && ['waiting', 'delayed'].includes(await job.getState())
              ? 'returned'
              : undefined;
          };
        },
      };
    },
  });
}

describeSource('BullMQ worker in a map', {
  builtIn: 'bullmq',
  inPlan: '',
  named: /^work job 1$/,
  late: 'returned',
  returnsWork: true,
  setUp: async ({ queue }) => ({ send: bullmqJobs(queue) }),
});
