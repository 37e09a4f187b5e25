import { IoAdapter } from '@nestjs/platform-socket.io';
import { createAdapter } from '@socket.io/redis-adapter';
import { Redis } from 'ioredis';
import type { Server, ServerOptions } from 'socket.io';
import { config } from '../config.js';

/** It needs no code to close its two clients: `ShutdownModule` finds them. */
export class RedisIoAdapter extends IoAdapter {
  override createIOServer(port: number, options?: ServerOptions): Server {
    const publisher = new Redis(config.redisUrl);
    const adapter = createAdapter(publisher, publisher.duplicate(), { key: config.redisPrefix });
    return super.createIOServer(port, options).adapter(adapter);
  }
}
