import type { BuiltIn } from '../contract/built-in.js';
import { bullmq } from '../integrations/bullmq/index.js';
import { openTelemetry } from '../integrations/opentelemetry.js';
import { schedule } from '../integrations/schedule.js';
import { sentry } from '../integrations/sentry.js';
import { throttler } from '../integrations/throttler.js';
import { typeorm } from '../integrations/typeorm.js';
import { gateways } from '../servers/gateways/index.js';
import { http } from '../servers/http/index.js';
import { microservices } from '../servers/microservices/index.js';
import { nestCommander } from '../servers/nest-commander.js';
import type { Server } from '../servers/server.js';

export const SERVERS: readonly Server[] = [http, microservices, gateways, nestCommander];

export const INTEGRATIONS: readonly BuiltIn[] = [
  bullmq,
  schedule,
  throttler,
  typeorm,
  openTelemetry,
  sentry,
];

/** What `disable` accepts. */
export const BUILT_IN_NAMES = [
  ...SERVERS.flatMap(({ names }) => names),
  ...INTEGRATIONS.map(({ name }) => name),
].sort();
