import { bullmqQueue, inPostgres, inRedis } from './drivers';
import { describeResource } from './resource';

describeResource('typeorm', {
  builtIn: 'typeorm',
  inPlan: 'TypeORM data source default',
  ownCall: ['destroy'],
  unrefs: true,
  ...inPostgres,
});

describeResource('throttler', { builtIn: 'throttler', inPlan: 'throttler storage', ...inRedis });

describeResource('BullMQ queue', bullmqQueue);

describeResource('socket.io Redis adapter', {
  builtIn: 'socket.io',
  inPlan: 'Socket.io pub/sub',
  unrefs: true,
  goodbye: inRedis.goodbye,
  setUp: async (tools) => ({ ...(await inRedis.setUp(tools)), config: { adapter: 'express' } }),
});
