import { gateways } from './gateways/index.js';
import { graphql } from './graphql.js';
import { http } from './http/index.js';
import { microservices } from './microservices/index.js';
import { nestCommander } from './nest-commander.js';
import { probes } from './probes.js';
import type { Server } from './server.js';

export const SERVERS: readonly Server[] = [
  http,
  microservices,
  gateways,
  graphql,
  nestCommander,
  probes,
];
