import { Logger, type INestApplication, type Type } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { FastifyAdapter } from '@nestjs/platform-fastify';
import { config } from './config.js';
import { RedisIoAdapter } from './events/redis-io.adapter.js';

export async function serve(root: Type, prepare?: (app: INestApplication) => void): Promise<void> {
  const app = config.useFastify
    ? await NestFactory.create(root, new FastifyAdapter())
    : await NestFactory.create(root);
  app.useWebSocketAdapter(new RedisIoAdapter(app));
  app.enableShutdownHooks();
  prepare?.(app);
  await app.listen(config.port, config.host);
  Logger.log(`Listening on ${await app.getUrl()}`, 'Api');
}
