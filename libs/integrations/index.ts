// The one list of the built-in integrations. Each has a folder beside this file.
import type { Integration } from '../kit/src/contract/built-in.js';
import { agents, isAgentRequest } from './agents/index.js';
import { amqplib } from './amqplib/index.js';
import { bull, BULL_SANDBOX } from './bull/index.js';
import { bullmq, BULLMQ_SANDBOX } from './bullmq/index.js';
import { cqrs } from './cqrs/index.js';
import { drizzle } from './drizzle/index.js';
import { eventEmitter } from './event-emitter/index.js';
import { golevelup } from './golevelup/index.js';
import { graphileWorker } from './graphile-worker/index.js';
import { ioredis } from './ioredis/index.js';
import { keyv } from './keyv/index.js';
import { knex } from './knex/index.js';
import { kysely } from './kysely/index.js';
import { mikroOrm } from './mikro-orm/index.js';
import { mongodb } from './mongodb/index.js';
import { mongoose } from './mongoose/index.js';
import { mysql2 } from './mysql2/index.js';
import { nodeRedis, nodeRedisPool } from './node-redis/index.js';
import { openTelemetry } from './opentelemetry/index.js';
import { pgClient, pgPool } from './pg/index.js';
import { pino } from './pino/index.js';
import { postgres } from './postgres/index.js';
import { prisma } from './prisma/index.js';
import { puppeteer } from './puppeteer/index.js';
import { schedule } from './schedule/index.js';
import { isSentryRequest, sentry } from './sentry/index.js';
import { sequelize } from './sequelize/index.js';
import { sqs } from './sqs/index.js';
import { temporal } from './temporal/index.js';
import { terminus } from './terminus/index.js';
import { throttler } from './throttler/index.js';
import { typeorm } from './typeorm/index.js';
import { winston } from './winston/index.js';

/** A library that has another's object inside it comes before that one, so that the two are closed once. */
export const INTEGRATIONS: readonly Integration[] = [
  // Sources of work.
  bullmq,
  bull,
  golevelup,
  amqplib,
  sqs,
  temporal,
  graphileWorker,
  eventEmitter,
  cqrs,
  schedule,
  terminus,
  // Stores.
  throttler,
  typeorm,
  prisma,
  mikroOrm,
  sequelize,
  knex,
  kysely,
  drizzle,
  mysql2,
  mongoose,
  mongodb,
  pgPool,
  pgClient,
  postgres,
  ioredis,
  nodeRedis,
  nodeRedisPool,
  keyv,
  // Loggers and telemetry.
  winston,
  pino,
  openTelemetry,
  sentry,
];

/** These change nothing in their library, so `disable` has no name for them. */
export const ALWAYS_ON: readonly Integration[] = [agents, puppeteer];

/** The packages that `disable` accepts in place of an integration's name. */
export const OTHER_NAMES = {
  redis: 'node-redis',
  'amqp-connection-manager': 'amqplib',
  'postgres.js': 'postgres',
  'drizzle-orm': 'drizzle',
  'cache-manager': 'keyv',
  'sqs-consumer': 'sqs',
  '@ssut/nestjs-sqs': 'sqs',
  '@temporalio/worker': 'temporal',
  'nestjs-temporal': 'temporal',
  'nestjs-temporal-core': 'temporal',
  '@golevelup/nestjs-rabbitmq': 'golevelup',
};

/** The outgoing requests and child processes of libraries, which are not the app's work. */
export const KNOWN_OUTGOING = {
  isAwaitedBySink: isSentryRequest,
  isInBackground: isAgentRequest,
  idleChildren: [BULL_SANDBOX, BULLMQ_SANDBOX],
};
