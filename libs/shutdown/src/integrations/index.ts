import { http } from '../http/index.js';
import { bullmqQueues } from './bullmq/queues.js';
import { bullmqWorkers } from './bullmq/workers.js';
import { decorated } from './decorated.js';
import type { Host, Integration } from './integration.js';
import { microservices } from './microservices/index.js';
import { nestCommander } from './nest-commander.js';
import { openTelemetry } from './opentelemetry.js';
import { schedule } from './schedule.js';
import { sentry } from './sentry.js';
import { gateways } from './sockets/gateways.js';
import { throttler } from './throttler.js';
import { typeorm } from './typeorm.js';

export const INTEGRATIONS: readonly ((host: Host) => Integration)[] = [
  decorated,
  http,
  bullmqWorkers,
  bullmqQueues,
  schedule,
  nestCommander,
  microservices,
  gateways,
  throttler,
  openTelemetry,
  sentry,
  typeorm,
];
