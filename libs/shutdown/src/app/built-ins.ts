import { agents } from '../../../integrations/agents/index.js';
import { INTEGRATIONS } from '../../../integrations/index.js';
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

export { INTEGRATIONS };

/** What `disable` accepts. */
export const BUILT_IN_NAMES = [
  ...SERVERS.flatMap(({ names }) => names),
  ...new Set(INTEGRATIONS.filter((one) => one !== agents).map(({ name }) => name)),
  'outgoing',
].sort();
