// @ts-check
// Tests the packed package beside the libraries that are too heavy for `npm test`.
// Arguments go to Jest.
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { buildFixtures } from '../test/support/build-fixtures.js';
import { withPackage } from './installs.js';
import { generatePrismaClients } from './prisma-clients.js';
import { Services } from './services.js';
import { ROOT, run } from './run.js';
import { USER_ENV } from './user-project.js';

/** @type {Record<string, string>} */
const dependencies = JSON.parse(readFileSync(join(ROOT, 'test/ecosystem/packages.json'), 'utf8'));

const services = new Services();
try {
  const env = {
    ...process.env,
    DRAIN_SUITE: 'ecosystem',
    DRAIN_NEST: '11',
    MYSQL_URL: await services.mariadb(),
    MONGO_URL: await services.mongodb(),
    REDIS_CLUSTER_URL: await services.redisCluster(),
  };
  withPackage((folder, tarball) => {
    const project = join(folder, 'ecosystem');
    mkdirSync(project, { recursive: true });
    writeFileSync(join(project, 'package.json'), JSON.stringify({ dependencies }));
    run('npm', ['install', '--ignore-scripts', '--loglevel=error', tarball], {
      cwd: project,
      env: USER_ENV,
    });
    generatePrismaClients(project);
    const fixtures = join(project, 'fixtures');
    buildFixtures(fixtures, 'commonjs');
    run('jest', process.argv.slice(2), { env: { ...env, DRAIN_FIXTURES: fixtures } });
  });
} finally {
  await services.stop();
}
