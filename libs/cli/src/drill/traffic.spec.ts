import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { parseArguments, type Drill } from './arguments';
import { Traffic } from './traffic';

const blockEventLoop = (ms: number) =>
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);

it('sends again after a stall, so that a signal does not find the app idle', async () => {
  const server = createServer((_request, response) => response.end()).listen(0, '127.0.0.1');
  await once(server, 'listening');
  const url = `127.0.0.1:${(server.address() as AddressInfo).port}`;
  const traffic = new Traffic(parseArguments(['drill', '--url', url, '--', 'app']) as Drill);

  await traffic.sendFor(50);
  blockEventLoop(100);
  const stalledUntil = performance.now();
  await traffic.closeGap();
  await traffic.finish();
  await once(server.close(), 'close');

  expect(traffic.sent.filter(({ sentAt }) => sentAt > stalledUntil)).not.toEqual([]);
});
