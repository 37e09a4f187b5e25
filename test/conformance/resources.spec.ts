import { inPostgres, inRedis } from './drivers';
import { describeResource } from './roles';

describeResource('typeorm', {
  builtIn: 'typeorm',
  inPlan: 'TypeORM data source default',
  ...inPostgres,
});

describeResource('throttler', { builtIn: 'throttler', inPlan: 'throttler storage', ...inRedis });

describeResource('BullMQ queue', {
  builtIn: 'bullmq',
  inPlan: 'BullMQ queue rows',
  goodbye: inRedis.goodbye,
  setUp: async ({ through, queue }) => ({
    env: { REDIS_URL: await through(process.env.REDIS_URL) },
    stored: async () => (await queue('rows').getWaiting()).map(({ name }) => name),
  }),
});

describeResource('socket.io Redis adapter', {
  builtIn: 'socket.io',
  inPlan: 'Socket.io pub/sub',
  goodbye: inRedis.goodbye,
  setUp: async (tools) => ({ ...(await inRedis.setUp(tools)), config: { adapter: 'express' } }),
});
