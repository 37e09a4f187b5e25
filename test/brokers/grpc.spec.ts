import { describeSource, start } from '../conformance/roles';
import { expectClean, faults, SHORT_GRACE } from '../support/apps';
import { grpc, subjectOf } from './drivers';

const [OK, UNAVAILABLE] = [0, 14];

describeSource('gRPC', {
  ...subjectOf('grpc', grpc, { adapter: 'express' }),
  hasServer: false,
  inPlan: 'ServerGrpc handlers',
  named: /^\/shop.Orders\/One$/,
  late: 'refused',
  stopsAfter: 'after Http',
});

/** Resolves to all that a streamed answer brought, and then its status. */
function read(call) {
  const got = [];
  call.on('data', ({ id }) => got.push(id));
  return new Promise<unknown[]>((resolve) => {
    call.on('error', ({ code }) => resolve([...got, code]));
    call.on('end', () => resolve([...got, OK]));
  });
}

function upload(client, method: string, id: string) {
  let call;
  const answer = new Promise((resolve) => {
    call = client[method]((error, reply) => resolve(error?.code ?? reply.id));
  });
  call.write({ id });
  return { answer, finish: (last: string) => call.end({ id: last }) };
}

it.each([false, true])(
  'gRPC lets every kind of call finish, after its GOAWAY (gracefulShutdown: %s)',
  async (gracefulShutdown) => {
    const subject = subjectOf('grpc', (tools) => grpc(tools, { gracefulShutdown }));
    const { app, driver } = await start('gRPC', subject, {});
    const { client, ask } = driver;
    const uploads = [upload(client, 'Upload', 'upload'), upload(client, 'RawUpload', 'raw')];
    const chat = client.Chat();
    chat.write({ id: 'chat' });
    const answers = [ask('one'), read(client.Download({ id: 'download' })), read(chat)];
    const ids = ['one', 'download', 'upload', 'raw', 'chat'];
    await Promise.all(ids.map((id) => app.saw(`at ${id}`)));
    app.signal();
    await app.saw('after Http');
    expect(await ask('late')).toBeUndefined();

    [...ids, 'last'].forEach(app.open);
    chat.end({ id: 'last' });
    uploads[0].finish('last');
    expect(await Promise.all([...answers, uploads[0].answer])).toEqual([
      'done',
      ['begun', 'done', OK],
      ['done', 'done', OK],
      '2 done',
    ]);
    // Its handler returned long ago.
    await app.waitForOutput('ServerGrpc handlers (/shop.Orders/RawUpload)');
    uploads[1].finish('last');
    expect(await uploads[1].answer).toBe('2 done');
    expectClean(await app.waitForExit());
  },
);

it('gRPC ends endless streams with UNAVAILABLE at the deadline, which is no fault', async () => {
  const { app, driver } = await start('gRPC', subjectOf('grpc', grpc), { options: SHORT_GRACE });
  const calls = [driver.client.Download({ id: 'endless' }), driver.client.Chat()];
  const answers = calls.map(read);
  app.open('chat');
  calls[1].write({ id: 'chat' });
  await Promise.all(calls.map((call) => new Promise((resolve) => call.once('data', resolve))));
  const exit = await app.stop();
  expectClean(exit);
  expect(exit.output).toContain('2 gRPC stream(s) ended with UNAVAILABLE');
  for (const answer of answers) expect((await answer).at(-1)).toBe(UNAVAILABLE);
});

it('gRPC names a call that ignores the deadline, and nothing else', async () => {
  const { app, driver } = await start('gRPC', subjectOf('grpc', grpc), { options: SHORT_GRACE });
  void driver.ask('deaf');
  await app.saw('at deaf');
  expect(faults(await app.stop())).toMatchObject([{ pending: { items: ['/shop.Orders/One'] } }]);
});
