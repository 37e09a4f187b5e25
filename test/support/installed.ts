import { createRequire } from 'node:module';
import { join } from 'node:path';
import { FIXTURES } from './apps';

/** Loads a package from where `npm run test:integration` installed it. */
export const installed = createRequire(join(FIXTURES, 'index.js'));
