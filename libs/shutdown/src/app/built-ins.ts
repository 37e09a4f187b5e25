import { http } from '../servers/http/index.js';
import { bullmqQueues } from '../integrations/bullmq/queues.js';
import { bullmqWorkers } from '../integrations/bullmq/index.js';
import { decorated } from './decorated-drains.js';
import type { Host, Integration } from '../contract/integration.js';
import { microservices } from '../servers/microservices/index.js';
import { nestCommander } from '../servers/nest-commander.js';
import { openTelemetry } from '../integrations/opentelemetry.js';
import { schedule } from '../integrations/schedule.js';
import { sentry } from '../integrations/sentry.js';
import { gateways } from '../servers/gateways/index.js';
import { throttler } from '../integrations/throttler.js';
import { typeorm } from '../integrations/typeorm.js';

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
