import { inRedis } from './drivers';
import { describeResource } from './resource';

describeResource('socket.io Redis adapter', {
  builtIn: 'socket.io',
  inPlan: 'Socket.io pub/sub',
  unrefs: true,
  goodbye: inRedis.goodbye,
  setUp: async (tools) => ({ ...(await inRedis.setUp(tools)), config: { adapter: 'express' } }),
});
