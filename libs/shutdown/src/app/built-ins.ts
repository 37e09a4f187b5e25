import type { Integration } from '../contract/built-in.js';
import { agents } from '../integrations/agents.js';
import { bull } from '../integrations/bull.js';
import { bullmq } from '../integrations/bullmq/index.js';
import { eventBuses } from '../integrations/event-buses.js';
import { golevelup } from '../integrations/golevelup.js';
import { graphileWorker } from '../integrations/graphile-worker.js';
import { openTelemetry } from '../integrations/opentelemetry.js';
import { pino } from '../integrations/pino.js';
import { schedule } from '../integrations/schedule.js';
import { sentry } from '../integrations/sentry.js';
import { sqs } from '../integrations/sqs.js';
import { stores } from '../integrations/stores/index.js';
import { temporal } from '../integrations/temporal.js';
import { terminus } from '../integrations/terminus.js';
import { throttler } from '../integrations/throttler.js';
import { typeorm } from '../integrations/stores/typeorm.js';
import { winston } from '../integrations/winston.js';
import { gateways } from '../servers/gateways/index.js';
import { graphql } from '../servers/graphql.js';
import { http } from '../servers/http/index.js';
import { microservices } from '../servers/microservices/index.js';
import { nestCommander } from '../servers/nest-commander.js';
import { probes } from '../servers/probes.js';
import type { Server } from '../servers/server.js';

export const SERVERS: readonly Server[] = [
  http,
  microservices,
  gateways,
  graphql,
  nestCommander,
  probes,
];

/** The stores come after the libraries that have a store's client inside them. */
export const INTEGRATIONS: readonly Integration[] = [
  bullmq,
  bull,
  golevelup,
  sqs,
  temporal,
  graphileWorker,
  ...eventBuses,
  schedule,
  terminus,
  throttler,
  typeorm,
  ...stores,
  winston,
  pino,
  openTelemetry,
  sentry,
  agents,
];

/** What `disable` accepts. */
export const BUILT_IN_NAMES = [
  ...SERVERS.flatMap(({ names }) => names),
  ...new Set(INTEGRATIONS.filter((one) => one !== agents).map(({ name }) => name)),
  'outgoing',
].sort();
